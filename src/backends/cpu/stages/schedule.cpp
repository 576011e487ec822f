#include "backends/cpu/stages/schedule.hpp"

#include <array>
#include <bit>
#include <limits>
#include <numeric>

namespace dunnock::cpu {
namespace {

// Costs are in cycles, and are estimates. These two are for starting a stage on a band, and for a
// pixel of a stage that has only some of the columns, whose epilogue then takes one at a time.
constexpr double kBandCycles = 150;
constexpr double kPartCycles = 12;
// Where each band fetches the weights of several layers from beyond the second-level cache, it has
// at least so many pixels. It is empirical, and a multiple of every tallest tile's rows.
constexpr int64_t kLeastUncachedPixels = 96;

double real(int64_t count) { return static_cast<double>(count); }

/// What some stages ask of the tiles that they are given.
struct Frame {
  int64_t row = 1;
  int64_t image = 0;

  /// Whether both can be met.
  bool join(const Frame& other) {
    const Frame both{std::max(row, other.row), std::min(image, other.image)};
    const auto suits = [&](const Frame& each) {
      return both.row % each.row == 0 && each.image % both.image == 0 &&
             (each.image == both.image || both.image % each.row == 0);
    };
    const bool fits = suits(*this) && suits(other);
    *this = both;
    return fits;
  }
};

/// A set of stages, as one job.
class JobModel {
 public:
  JobModel(std::span<const ListedStage> stages, StageSet set, int last, int threads)
      : stages_(stages), set_(set), last_(last), threads_(threads) {}

  /// Nothing if they can't share a job.
  std::optional<Schedule> best() {
    const std::optional<Frame> frame = survey(last_);
    if (!frame) return std::nullopt;
    const Tiling& last = *stages_[last_].stage.tiling;
    const bool is_lone = std::has_single_bit(set_);
    unit_ = frame->row * (frame->row == last.row ? last.grain : 1);
    // So few pixels take as long as it takes to read the weights, at an estimated 24 bytes a cycle.
    threads_ = useful_threads(std::max(cycles_, real(weight_bytes_) / 24), threads_);
    const Blocks blocks = choose_blocks(
        {last.pixels / frame->image, frame->image, unit_, last.columns,
         is_lone && threads_ == 1 ? 0 : column_unit_, threads_},
        [&](int64_t pixels, int64_t columns) { return block_cycles(pixels, columns); });
    const int64_t band = band_for(blocks.bands.largest(), share_of(blocks.parts.largest()));
    return Schedule{set_, last_, blocks, band, unit_, blocks.cycles};
  }

 private:
  /// Adds up what a stage and those before it cost, and gives what they ask of a tile.
  std::optional<Frame> survey(int index) {
    const ListedStage& listed = stages_[index];
    if (!listed.stage.tiling) return std::nullopt;
    const Tiling& tiling = *listed.stage.tiling;
    cycles_ += real(tiling.pixels) * tiling.cycles;
    weight_bytes_ += tiling.weight_bytes;
    least_pixels_ = std::max(least_pixels_, tiling.least_pixels);
    column_unit_ = std::lcm(column_unit_, tiling.column_unit);
    Frame frame{tiling.row, tiling.image};
    for (size_t input = 0; input < listed.inputs.size(); ++input) {
      if (!has_stage(set_, listed.inputs[input])) continue;
      if ((tiling.local_inputs >> input & 1) == 0) return std::nullopt;
      if (input > 0 || !tiling.keeps_columns) column_unit_ = 0;
      const std::optional<Frame> before = survey(listed.inputs[input].index);
      if (!before) return std::nullopt;
      if (input == 0 && tiling.reach) {
        const int64_t width = tiling.reach->width;
        if (width % before->row != 0 || before->image % (tiling.reach->rows * width) != 0) {
          return std::nullopt;
        }
      } else if (!frame.join(*before)) {
        return std::nullopt;
      }
    }
    return frame;
  }

  [[nodiscard]] double share_of(int64_t columns) const {
    return real(columns) / real(stages_[last_].stage.tiling->columns);
  }

  [[nodiscard]] bool weights_stay(double share) const {
    return real(weight_bytes_) * share <= real(band_bytes());
  }

  /// The bytes that a stage reads in one band, and those before it.
  [[nodiscard]] double footprint(int index, int64_t pixels, double share) const {
    const ListedStage& listed = stages_[index];
    const Tiling& tiling = *listed.stage.tiling;
    double bytes = 0;
    for (size_t input = 0; input < listed.inputs.size(); ++input) {
      const StageSource& source = listed.inputs[input];
      if (has_stage(set_, source)) {
        const Tiling& before = *stages_[source.index].stage.tiling;
        const int64_t held = input_pixels(tiling, input, pixels);
        bytes += real(held * before.columns * before.element_size) * share +
                 footprint(source.index, held, share);
      } else if (input == 0 && tiling.weight_bytes > 0 && !tiling.keeps_columns) {
        // Each panel of weights meets it. Other inputs pass through once.
        bytes += real(source.bytes) * real(pixels) / real(tiling.pixels);
      }
    }
    return bytes;
  }

  /// The most pixels whose tiles fit in cache, as nearly equal bands of a block.
  [[nodiscard]] int64_t band_for(int64_t pixels, double share) const {
    const Tiling& last = *stages_[last_].stage.tiling;
    const double first = footprint(last_, unit_, share);
    // Half of the output counts, as only an epilogue's steps come back to it.
    const double each = footprint(last_, 2 * unit_, share) - first +
                        real(unit_ * last.columns * last.element_size) * share / 2;
    const double fitting = std::clamp(1 + (real(band_bytes()) - first) / each, 1.0, real(pixels));
    const bool refetches = !std::has_single_bit(set_) && !weights_stay(share);
    const int64_t least = std::max(least_pixels_, refetches ? kLeastUncachedPixels : 1);
    const int64_t band = std::max(static_cast<int64_t>(fitting) * unit_, round_up(least, unit_));
    return round_up(divide_up(pixels, divide_up(pixels, band)), unit_);
  }

  struct Cut {
    double share;
    double bands;
    bool spills;
  };

  /// The cycles for a byte of a tensor that the job reads or writes.
  [[nodiscard]] double traffic(int64_t tensor_bytes, const Cut& cut) const {
    if (cut.share < 1 && threads_ > 1) return kRemoteByteCycles;
    return tensor_bytes / threads_ <= band_bytes() ? kNearByteCycles : kFarByteCycles;
  }

  /// Of a stage and those before it, where it makes `pixels` in all, and `band` at a time.
  [[nodiscard]] double stage_cycles(int index, int64_t pixels, int64_t band, const Cut& cut) const {
    const ListedStage& listed = stages_[index];
    const Tiling& tiling = *listed.stage.tiling;
    const double refetches = weights_stay(cut.share) ? 0 : cut.bands - 1;
    double cycles =
        real(round_up(pixels, tiling.row * tiling.grain)) *
            (tiling.cycles * cut.share + (cut.share < 1 ? kPartCycles : 0)) +
        cut.bands * kBandCycles +
        real(tiling.weight_bytes) * cut.share * (kFarByteCycles + refetches * kStreamedByteCycles);
    for (size_t input = 0; input < listed.inputs.size(); ++input) {
      const StageSource& source = listed.inputs[input];
      if (!has_stage(set_, source)) {
        const double share = input > 0 || tiling.keeps_columns ? cut.share : 1;
        cycles += real(source.bytes) * real(pixels) / real(tiling.pixels) * share *
                  traffic(source.bytes, cut);
        continue;
      }
      const int64_t held = input_pixels(tiling, input, band);
      const bool repeats = input == 0 && tiling.reach && !tiling.reach->takes_ring;
      const int64_t made =
          repeats ? static_cast<int64_t>(cut.bands) * held : input_pixels(tiling, input, pixels);
      cycles += stage_cycles(source.index, made, held, cut);
      if (!cut.spills) continue;
      const Tiling& before = *stages_[source.index].stage.tiling;
      cycles += real(made * before.columns * before.element_size) * cut.share * 2 * kFarByteCycles;
    }
    return cycles;
  }

  [[nodiscard]] double block_cycles(int64_t pixels, int64_t columns) const {
    const ListedStage& last = stages_[last_];
    const double share = share_of(columns);
    const int64_t band = band_for(pixels, share);
    const Cut cut{share, real(divide_up(pixels, band)),
                  footprint(last_, band, share) > 2 * real(band_bytes())};
    return stage_cycles(last_, pixels, band, cut) +
           real(pixels * columns * last.stage.tiling->element_size) *
               traffic(last.output_bytes, cut);
  }

  std::span<const ListedStage> stages_;
  StageSet set_;
  int last_;
  int threads_;
  int64_t unit_ = 1;
  int64_t column_unit_ = 1;
  int64_t least_pixels_ = 1;
  int64_t weight_bytes_ = 0;
  double cycles_ = 0;
};

/// Finds, for each stage in turn, the best job to end with it.
class Scheduler {
 public:
  Scheduler(std::span<const ListedStage> stages, int threads) : stages_(stages), threads_(threads) {
    for (int last = 0; last < std::ssize(stages); ++last) {
      best_[last] = {StageSet{1} << last, last};
      totals_[last] = std::numeric_limits<double>::infinity();
      if (stages[last].stage.tiling) {
        try_sets(last, StageSet{1} << last, producers_of(last), 0);
      } else {
        totals_[last] = total_of(producers_of(last));
      }
    }
  }

  [[nodiscard]] std::vector<Schedule> jobs() const {
    std::vector<Schedule> jobs;
    StageSet done = 0;
    for (int last = static_cast<int>(stages_.size()) - 1; last >= 0; --last) {
      if ((done >> last & 1) != 0) continue;
      done |= jobs.emplace_back(best_[last]).stages;
    }
    std::ranges::reverse(jobs);
    return jobs;
  }

 private:
  [[nodiscard]] StageSet producers_of(int stage) const {
    StageSet set = 0;
    for (const StageSource& source : stages_[stage].inputs) {
      if (source.kind == StageSource::Kind::Stage) set |= StageSet{1} << source.index;
    }
    return set;
  }

  [[nodiscard]] double total_of(StageSet set) const {
    double total = 0;
    for (; set != 0; set &= set - 1) total += totals_[std::countr_zero(set)];
    return total;
  }

  /// Each of `open` feeds the set, and either joins it or is `left` to end a job of its own.
  void try_sets(int last, StageSet set, StageSet open, StageSet left) {
    if (open != 0) {
      const int next = std::countr_zero(open);
      const StageSet bit = StageSet{1} << next;
      if (stages_[next].stage.tiling) {
        try_sets(last, set | bit, (open ^ bit) | producers_of(next), left);
      }
      return try_sets(last, set, open ^ bit, left | bit);
    }
    const std::optional<Schedule> job = JobModel(stages_, set, last, threads_).best();
    if (!job || job->cycles + total_of(left) >= totals_[last]) return;
    totals_[last] = job->cycles + total_of(left);
    best_[last] = *job;
  }

  std::span<const ListedStage> stages_;
  int threads_;
  std::array<Schedule, StageList::kMostStages> best_{};
  /// With the jobs before each.
  std::array<double, StageList::kMostStages> totals_{};
};

}  // namespace

int64_t input_pixels(const Tiling& tiling, size_t input, int64_t pixels) {
  if (input > 0 || !tiling.reach) return pixels;
  return tiling.reach->most_rows(divide_up(pixels, tiling.row)) * tiling.reach->width;
}

std::vector<Schedule> schedule(std::span<const ListedStage> stages, int threads) {
  return Scheduler(stages, threads).jobs();
}

}  // namespace dunnock::cpu
