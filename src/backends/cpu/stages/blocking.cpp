#include "backends/cpu/stages/blocking.hpp"

#include <optional>

namespace dunnock::cpu {

Blocks choose_blocks(const BlockSpace& space, const std::function<double(int64_t, int64_t)>& cost) {
  // Estimates of starting a job, and of handing it to other threads and waiting for them.
  constexpr double kJobCycles = 300;
  constexpr double kHandOffCycles = 3000;
  // Where a thread has several blocks, a fast core can take over a slow one's. That is worth a few
  // percent for each halving, if the blocks are still long. Both figures are empirical.
  constexpr double kFinerGain = 0.97;
  constexpr double kLongBlockCycles = 40000;
  constexpr int64_t kMostParts = 32;

  const int64_t threads = space.threads;
  const int64_t unit = space.column_unit > 0 ? space.column_unit : space.columns;
  const int64_t units = divide_up(space.columns, unit);
  std::optional<Blocks> best;
  // Each count of parts is the least that makes them narrower.
  for (int64_t count = 1; count <= std::max(kMostParts, threads);) {
    const Intervals parts(space.columns, count, unit);
    double gain = 1;
    for (int64_t waves = 1; waves <= 4; waves *= 2, gain *= kFinerGain) {
      const int64_t each = space.images * count;
      const Intervals bands(space.rows, waves * threads / each, space.row_unit);
      const double block = cost(bands.largest(), parts.largest());
      const int64_t turns = divide_up(each * bands.pieces(), threads);
      const double cycles = block * static_cast<double>(turns) * (turns >= waves ? gain : 1) +
                            (threads > 1 ? kHandOffCycles : kJobCycles);
      if (!best || cycles < best->cycles)
        best = {space.images, bands, parts, space.threads, cycles};
      if (threads == 1 || block < 2 * kLongBlockCycles) break;
    }
    const int64_t widest = divide_up(units, count);
    if (widest == 1) break;
    count = divide_up(units, widest - 1);
  }
  return *best;
}

}  // namespace dunnock::cpu
