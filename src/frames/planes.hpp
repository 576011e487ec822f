#pragma once

// What a frame's format means: where its bytes lie, and which colours they stand for.

#include <array>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/frame.hpp"

namespace dunnock::frames {

/// Rows of pixels, all of which are known to lie within the caller's bytes.
struct PixelPlane {
  const uint8_t* data = nullptr;
  int64_t stride = 0;
  int width = 0;
  int height = 0;
  /// The levels in a pixel, and how many of them count.
  int step = 0;
  int components = 0;
  /// The frame's pixels that one of its own spans, across and down.
  int subsampling = 1;
  /// The bytes in a level.
  int depth = 1;
};

/// Between them they have up to three components. Throws if the frame contradicts itself.
std::vector<PixelPlane> planes_of(const Frame& frame);

/// A channel's level is a factor for each of the three components, and then an offset.
using Mix = std::array<float, 4>;

/// A mix for each of an input's 1 or 3 channels.
std::vector<Mix> mixes_for(const Frame& frame, int channels, bool bgr);

}  // namespace dunnock::frames
