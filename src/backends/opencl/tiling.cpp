#include "backends/opencl/tiling.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace dunnock::opencl {
namespace {

// The largest tile, 8 by 2 cells, keeps 64 sums in registers. The rest is what tuning searches.
constexpr std::array<Preference, 15> kPreferences{{
    {},
    {1, 1, 512, 256},
    {2, 1, 256, 128},
    {2, 1, 768, 256},
    {4, 1, 128, 64},
    {4, 1, 256, 128},
    {4, 1, 256, 256},
    {4, 1, 768, 256},
    {8, 1, 128, 128},
    {8, 1, 256, 256},
    {8, 1, 512, 128},
    {4, 2, 192, 128},
    {4, 2, 384, 256},
    {8, 2, 128, 128},
    {8, 2, 256, 64},
}};

// Four sums of 32 bits.
constexpr int64_t kCellBytes = 16;
// Eight fours of floats are a 128-byte line of weights.
constexpr int64_t kUsualAcross = 8;

int64_t power_above(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

/// The largest tile that leaves the device enough items, since a larger one loads less for each
/// multiply-add. The first two thresholds each leave a compute unit 256 items, a default group.
WorkTiling default_tile(const ProductSize& size, const DeviceLimits& limits) {
  const int64_t cells = size.pixels * size.fours * size.groups / limits.compute_units;
  if (!limits.is_gpu) return {4, 1};
  if (cells >= 4096 && size.fours >= 16) return {8, 2};
  if (cells >= 2048) return {8, 1};
  return {cells * size.taps * size.steps >= 4096 ? 4 : 2, 1};
}

}  // namespace

std::span<const Preference> preferences() { return kPreferences; }

WorkTiling tile_product(const ProductSize& size, const Preference& preference,
                        const DeviceLimits& limits) {
  WorkTiling tiling = preference.rows == 0 ? default_tile(size, limits)
                                           : WorkTiling{preference.rows, preference.columns};
  tiling.rows = std::min(tiling.rows, size.pixels);
  tiling.columns = std::min(tiling.columns, size.fours);
  const int64_t tiles_down = divide_up(size.pixels, tiling.rows);
  const int64_t tiles_across = divide_up(size.fours, tiling.columns);
  const int64_t tiles = tiles_down * tiles_across * size.groups;

  // Slices meet in local memory, where each item has a tile. Drivers keep a little of it.
  const int64_t room = (limits.local_bytes - 64) / (tiling.rows * tiling.columns * kCellBytes);
  const int64_t sliced_group = std::min<int64_t>(preference.group_size, power_above(room + 1) / 2);
  while (tiles * tiling.slices < preference.items_per_unit * limits.compute_units &&
         tiling.slices * 2 <= size.steps && tiling.slices * 4 <= size.steps * size.taps &&
         tiling.slices * 8 <= sliced_group) {
    tiling.slices *= 2;
  }
  const int64_t most = tiling.slices == 1 ? preference.group_size : sliced_group / tiling.slices;
  tiling.across = std::min({kUsualAcross, power_above(tiles_across), most});
  tiling.down = std::min(most / tiling.across, power_above(tiles_down));
  tiling.across = std::min(most / tiling.down, power_above(tiles_across));
  return tiling;
}

}  // namespace dunnock::opencl
