#include "backends/opencl/tiling.hpp"

#include <algorithm>
#include <array>

namespace dunnock::opencl {
namespace {

// These few cover the best of some 400 that were timed on 58 shapes of product on a Hopper GPU. The
// last is for a device with little local memory.
constexpr std::array<Tiling, 20> kLargeTilings{{
    {6, 1, 8, 8, 4, 4, 2, 4},        {2, 1, 8, 8, 4, 8, 1, 4},   {6, 2, 8, 8, 2, 4, 2, 2},
    {6, 3, 4, 8, 8, 2, 1, 2},        {8, 2, 8, 16, 1, 4, 1, 4},  {2, 1, 8, 4, 8, 4, 2, 4},
    {8, 1, 16, 8, 2, 8, 1, 4},       {6, 3, 4, 16, 4, 4, 1, 2},  {3, 1, 4, 32, 1, 4, 2, 4},
    {5, 1, 8, 4, 8, 4, 1, 4},        {5, 2, 8, 8, 4, 4, 1, 2},   {4, 1, 8, 8, 2, 8, 2, 4},
    {5, 2, 8, 16, 1, 4, 2, 4},       {4, 2, 8, 8, 4, 4, 1, 4},   {7, 1, 8, 4, 8, 4, 1, 4},
    {5, 2, 4, 8, 8, 2, 2, 2},        {2, 1, 2, 1, 128, 0, 0, 4}, {1, 1, 8, 1, 32, 0, 0, 4},
    {1, 1, 8, 1, 32, 0, 0, 4, true}, {4, 1, 8, 8, 4, 0, 0, 2},
}};

// For groups of 64. Larger ones are longer along their longer side.
constexpr std::array<Tiling, 15> kSmallTilings{{
    {4, 1, 8, 8},
    {4, 1, 2, 32},
    {4, 1, 32, 2},
    {2, 1, 8, 8},
    {2, 2, 4, 16},
    {1, 1, 64, 1},
    {4, 2, 4, 16},
    {8, 1, 8, 8},
    {2, 1, 8, 2, 4},
    {1, 1, 8, 1, 8},
    {4, 1, 8, 8, 1, 0, 0, 1, true},
    {4, 1, 2, 32, 1, 0, 0, 1, true},
    {2, 2, 4, 16, 1, 0, 0, 1, true},
    {1, 1, 64, 1, 1, 0, 0, 1, true},
    {4, 2, 4, 16, 1, 0, 0, 1, true},
}};

// Four words or sums of 32 bits.
constexpr int64_t kCellBytes = 16;
// Drivers keep a little local memory, and a normalisation has a factor for each row.
constexpr int64_t kReservedBytes = 64 + 512;

int64_t staged_bytes(const Tiling& tiling) {
  const int64_t fours = tiling.stage * tiling.slices;
  const int64_t pitch = tiling.rows * tiling.down + std::max<int64_t>(8 / fours, 1);
  return tiling.buffers * fours * (pitch + 4 * tiling.columns * tiling.across) * kCellBytes;
}

}  // namespace

int64_t Tiling::round_cells(int64_t local_bytes) const {
  if (stage == 0 && slices == 1) return 0;
  // More than this would leave room for fewer groups at once.
  constexpr int64_t kUsualBytes = 32768;
  const int64_t room = std::max(std::min(kUsualBytes, local_bytes - kReservedBytes),
                                stage == 0 ? 0 : staged_bytes(*this));
  int64_t cells = rows * columns;
  while (cells > 1 && (rows * columns % cells != 0 || cells * group_size() * kCellBytes > room)) {
    --cells;
  }
  return cells;
}

int64_t Tiling::loads(int step) const {
  if (stage == 0) return turns * (rows + step * columns);
  const int64_t fours = stage * slices;
  return divide_up(fours * rows * down, group_size()) * 4 / step +
         divide_up(4 * fours * columns * across, group_size());
}

double Tiling::build_time(int step) const {
  return static_cast<double>(rows * columns * turns) / 32 + static_cast<double>(loads(step)) / 24;
}

int64_t Tiling::registers(const ProductForm& form) const {
  if (form.depthwise_taps > 0) return 255;
  return 4 * (rows * columns + loads(4)) + (stage > 0 ? 4 * rows + 36 : 24) +
         (form.normalizes ? 32 : 0) + (form.axes > 0 ? 12 : 0);
}

std::vector<Tiling> tilings_for(const Device& device) {
  const Profile& profile = device.profile();
  if (profile.is_large) return {kLargeTilings.begin(), kLargeTilings.end()};
  std::vector<Tiling> tilings;
  for (Tiling tiling : kSmallTilings) {
    if (4 * tiling.rows * tiling.columns > profile.most_sums) continue;
    if (tiling.slices > 1 && !profile.has_local_memory) continue;
    (tiling.across > tiling.down ? tiling.across : tiling.down) *=
        profile.group_size / tiling.group_size();
    tilings.push_back(tiling);
  }
  return tilings;
}

Tiling fitted(Tiling tiling, const DeviceLimits& limits, int64_t largest_group) {
  const int64_t room = limits.local_bytes - kReservedBytes;
  if (tiling.stage > 0 && staged_bytes(tiling) > room) tiling.buffers = 1;
  if (tiling.stage > 0 && (staged_bytes(tiling) > room || tiling.group_size() > largest_group)) {
    tiling.stage = tiling.buffers = 0;
    tiling.turns = 1;
  }
  while (tiling.group_size() > largest_group ||
         (tiling.slices > 1 && tiling.group_size() * kCellBytes > room)) {
    (tiling.slices > 1 ? tiling.slices : tiling.down > 1 ? tiling.down : tiling.across) /= 2;
  }
  return tiling;
}

// The constants are a fit to the times of 100 layers, within their networks.
double cycles_of(const ProductForm& form, const ProductSize& size, const Tiling& tiling,
                 const DeviceLimits& limits) {
  const int64_t group = tiling.group_size();
  const int64_t cells = tiling.rows * tiling.columns;
  const int64_t fours = tiling.stage * tiling.slices;
  const bool is_staged = tiling.stage > 0;
  const int64_t steps =
      is_staged ? divide_up(size.taps * size.words, 4 * fours)
                : size.taps * divide_up(size.words, form.step * tiling.turns * tiling.slices);
  const int64_t inputs =
      is_staged ? divide_up(fours * tiling.rows * tiling.down, group) : tiling.turns * tiling.rows;
  const int64_t loads = tiling.loads(form.step) + 2 * form.depthwise_taps * inputs +
                        (form.rounds_as_it_loads && !is_staged ? 12 * inputs : 0);
  // An item's cycles in each step, and at the end.
  const int64_t step_work =
      is_staged
          ? tiling.stage * (21 * cells + 7 * (tiling.rows + 4 * tiling.columns) / 2) + 16 * loads
          : tiling.turns * form.step * 5 * cells + 10 * loads;
  const int64_t finished = divide_up(cells, tiling.slices);
  const int64_t last_work = (is_staged || tiling.slices > 1 ? 27 * cells : 0) + 135 * finished;

  // A unit has 128 lanes. The groups that it has at once wait together for memory.
  const int64_t at_once = std::max<int64_t>(kRegistersInUnit / (tiling.registers(form) * group), 1);
  const int64_t each_unit =
      divide_up(divide_up(size.pixels, tiling.rows * tiling.down) *
                    divide_up(size.fours, tiling.columns * tiling.across) * size.groups,
                limits.compute_units);
  const int64_t wait =
      345 + 60 * form.depthwise_taps * inputs +
      std::max<int64_t>(425 - std::min(each_unit, at_once) * group * step_work / 128, 0);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  return real(each_unit) * real(group) / 128 * real(steps * step_work + last_work) +
         real(divide_up(each_unit, at_once)) * real(steps * wait + 160 * finished + 1470) +
         (form.rounds_as_it_loads && is_staged ? kLaunchCycles : 0);
}

}  // namespace dunnock::opencl
