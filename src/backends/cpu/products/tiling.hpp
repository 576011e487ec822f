#pragma once

#include <algorithm>

#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {

/// What a band may fill of a core's second-level cache. The smallest in common use has 256 KiB.
inline constexpr int64_t kBandBytes = 160 << 10;

/// `count` things, cut into nearly equal pieces that start at multiples of `unit`.
class Pieces {
 public:
  Pieces(int64_t count, int64_t pieces, int64_t unit = 1)
      : count_(count),
        unit_(unit),
        units_(divide_up(count, unit)),
        pieces_(std::clamp<int64_t>(pieces, 1, std::max<int64_t>(units_, 1))) {}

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

/// The threads that work of so many cycles is worth.
inline int useful_threads(double cycles, int threads) {
  return static_cast<int>(
      std::min<int64_t>(Split(threads, cycles / threads, threads).tasks(), threads));
}

/// At least `least` pieces for each of `images`, and enough that the threads get equal shares.
inline int64_t shareable(int64_t least, int64_t images, int threads) {
  return images % threads == 0 || images * least >= 8 * threads ? least : round_up(least, threads);
}

/// Bands of each image's rows, by parts of the columns, shared among threads.
class Tiling {
 public:
  struct Tile {
    int64_t image;
    int64_t first_row;
    int64_t rows;
    int64_t first_column;
    int64_t columns;
  };

  Tiling(int64_t images, const Pieces& bands, const Pieces& parts, double cycles, int threads)
      : images_(images),
        bands_(bands),
        parts_(parts),
        split_(tiles(), cycles / static_cast<double>(tiles()), threads) {}

  /// Calls function(tile, scratch), where each thread has its own `scratch_bytes` of `scratch`.
  template <typename Function>
  void run(Team& team, std::byte* scratch, int64_t scratch_bytes, const Function& function) const {
    split_.run(team, [&](int64_t first, int64_t end, int thread) {
      for (int64_t index = first; index < end; ++index) {
        const int64_t band = index % bands_.pieces();
        const int64_t image = index / bands_.pieces() % images_;
        const int64_t part = index / bands_.pieces() / images_;
        function(Tile{image, bands_.first(band), bands_.size(band), parts_.first(part),
                      parts_.size(part)},
                 scratch + thread * scratch_bytes);
      }
    });
  }

 private:
  [[nodiscard]] int64_t tiles() const { return images_ * bands_.pieces() * parts_.pieces(); }

  int64_t images_;
  Pieces bands_;
  Pieces parts_;
  Split split_;
};

}  // namespace dunnock::cpu
