#pragma once

#include <vector>

#include "backends/frame_kernels.hpp"
#include "frames/planes.hpp"

namespace dunnock::frames {

/// Along one axis, `count` of the input's pixels from `first` show `length` of the frame from
/// `start`.
struct Extent {
  int first = 0;
  int count = 0;
  double start = 0;
  double length = 0;
};

/// Resizes a plane row by row, with a triangle filter that widens as it shrinks, so that every
/// pixel counts and fine patterns don't alias.
class Resampler {
 public:
  Resampler(const PixelPlane& plane, const Extent& across, const Extent& down);

  /// Writes a row of floats for each component, each rounded up to whole blocks. Returns their end.
  float* row(const FrameKernels& kernels, int index, float* to);

 private:
  struct Filter {
    int64_t taps = 0;
    std::vector<int32_t> firsts{};
    std::vector<float> weights{};
  };
  static Filter filter(const Extent& extent, int subsampling, int size);

  PixelPlane plane_;
  Filter across_;
  Filter down_;
  /// The columns that the filter reads, and their sums over the rows.
  int64_t first_column_ = 0;
  int64_t columns_ = 0;
  std::vector<float> sums_;
};

}  // namespace dunnock::frames
