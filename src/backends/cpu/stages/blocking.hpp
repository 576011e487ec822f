#pragma once

#include <algorithm>
#include <functional>
#include <limits>

#include "backends/cpu/parallel.hpp"
#include "platform/cores.hpp"

namespace dunnock::cpu {

/// What a band may fill of the smallest second-level cache in common use, which has 256 KiB. This
/// leaves 96 KiB to the weights that pass through. That split is empirical.
inline constexpr int64_t kLeastBandBytes = 160 << 10;

/// The same share of this processor's cache. Only 1 MiB counts, as a larger one is often a
/// cluster's. No result may depend on it.
inline int64_t band_bytes() {
  return kLeastBandBytes * std::clamp<int64_t>(platform::second_level_cache_bytes() >> 18, 1, 4);
}

// Estimates of the cycles that a byte costs, which only rank the ways to cut work. It is in this
// core's cache, is fetched ahead of its use, is beyond the second level, or is in another core's.
inline constexpr double kNearByteCycles = 1.0 / 48;
inline constexpr double kStreamedByteCycles = 1.0 / 24;
inline constexpr double kFarByteCycles = 1.0 / 8;
inline constexpr double kRemoteByteCycles = 1.0 / 5;

/// `count` things, cut into nearly equal pieces that start at multiples of `unit`.
class Intervals {
 public:
  Intervals(int64_t count, int64_t pieces, int64_t unit = 1)
      : count_(count),
        unit_(unit),
        units_(divide_up(count, unit)),
        pieces_(std::clamp<int64_t>(pieces, 1, std::max<int64_t>(units_, 1))) {}

  [[nodiscard]] int64_t count() const { return count_; }
  [[nodiscard]] int64_t pieces() const { return pieces_; }
  [[nodiscard]] int64_t first(int64_t piece) const {
    return std::min(units_ * piece / pieces_ * unit_, count_);
  }
  [[nodiscard]] int64_t size(int64_t piece) const { return first(piece + 1) - first(piece); }
  [[nodiscard]] int64_t largest() const {
    return std::min(divide_up(units_, pieces_) * unit_, count_);
  }

 private:
  int64_t count_;
  int64_t unit_;
  int64_t units_;
  int64_t pieces_;
};

/// Calls function(first, count) for nearly equal bands of `count` things, of at most `most`, which
/// is a multiple of `unit`.
template <typename Function>
void for_each_band(int64_t count, int64_t most, int64_t unit, const Function& function) {
  if (count <= most) return function(0, count);
  const Intervals bands(count, divide_up(count, most), unit);
  for (int64_t band = 0; band < bands.pieces(); ++band)
    function(bands.first(band), bands.size(band));
}

/// The threads that work of so many cycles is worth.
inline int useful_threads(double cycles, int threads) {
  return static_cast<int>(
      std::min<int64_t>(Split(threads, cycles / threads, threads).tasks(), threads));
}

/// At least `least` pieces for each of `images`, and enough that the threads get equal shares. With
/// 8 pieces for each thread, one more is at most an eighth of a share, and is let be.
inline int64_t shareable(int64_t least, int64_t images, int threads) {
  return images % threads == 0 || images * least >= 8 * threads ? least : round_up(least, threads);
}

/// A matrix of results for each of some images.
struct BlockSpace {
  int64_t images = 1;
  int64_t rows = 0;
  int64_t row_unit = 1;
  int64_t columns = 0;
  /// 0 if the columns can't be cut.
  int64_t column_unit = 0;
  int threads = 1;
};

/// Bands of each image's rows, by parts of the columns.
struct Blocks {
  int64_t images;
  Intervals bands;
  Intervals parts;
  int threads;
  /// Until the last thread is done.
  double cycles;
};

/// The quickest way to cut it, given the cycles that a block of so many rows and columns takes.
Blocks choose_blocks(const BlockSpace& space, const std::function<double(int64_t, int64_t)>& cost);

/// What a thread computes at a time, and keeps in cache.
struct OutputBlock {
  int64_t image;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

/// Bands of each image's rows, by parts of the columns, shared among threads.
class Blocking {
 public:
  Blocking(int64_t images, const Intervals& bands, const Intervals& parts, double cycles,
           int threads)
      : images_(images),
        bands_(bands),
        parts_(parts),
        split_(blocks(), cycles / static_cast<double>(blocks()), threads) {}
  explicit Blocking(const Blocks& blocks)
      : Blocking(blocks.images, blocks.bands, blocks.parts, std::numeric_limits<float>::max(),
                 blocks.threads) {}

  /// Calls function(block, scratch), where each thread has its own `scratch_bytes` of `scratch`.
  template <typename Function>
  void run(Team& team, std::byte* scratch, int64_t scratch_bytes, const Function& function) const {
    if (blocks() == 1)
      return function(OutputBlock{0, 0, bands_.count(), 0, parts_.count()}, scratch);
    split_.run(team, [&](int64_t first, int64_t end, int thread) {
      for (int64_t index = first; index < end; ++index) {
        const int64_t band = index % bands_.pieces();
        const int64_t image = index / bands_.pieces() % images_;
        const int64_t part = index / bands_.pieces() / images_;
        function(OutputBlock{image, bands_.first(band), bands_.size(band), parts_.first(part),
                             parts_.size(part)},
                 scratch + thread * scratch_bytes);
      }
    });
  }

 private:
  [[nodiscard]] int64_t blocks() const { return images_ * bands_.pieces() * parts_.pieces(); }

  int64_t images_;
  Intervals bands_;
  Intervals parts_;
  Split split_;
};

}  // namespace dunnock::cpu
