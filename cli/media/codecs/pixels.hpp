#pragma once

// From what a decoder gives to what a viewer shows.

#include "media/codecs/scaler.hpp"
#include "media/codecs/tags.hpp"
#include "media/photo.hpp"

namespace dunnock::cli {

/// How a file wants its pixels shown.
struct Presentation {
  Orientation orientation{};
  Alpha alpha = Alpha::Straight;
  /// A stored pixel's width over its height.
  double pixel_aspect = 1;
};

/// Rows of red, green, blue and alpha, packed or in planes.
struct Rgba {
  /// Where each channel starts.
  std::array<const std::uint8_t*, 4> channels{};
  /// In bytes, from one pixel to the next and from one row to the next.
  std::ptrdiff_t step = 0;
  std::ptrdiff_t stride = 0;
  int width = 0;
  int height = 0;
  /// The level of white. Above 255, each level takes 16 bits.
  std::uint32_t white = 255;
};

/// Upright, and on white where it is transparent.
Photo shown(const Rgba& stored, Orientation orientation, Alpha alpha);
Photo shown(const AVFrame& picture, const Presentation& presentation, Scaler& scaler);

/// Throws for light that no screen shows without a tone curve of its own choosing.
void require_standard_range(int transfer);

}  // namespace dunnock::cli
