#pragma once

// How work is spread over a device.

#include <span>

#include "backends/opencl/device.hpp"

namespace dunnock::opencl {

/// What tuning chooses for each layer.
struct Preference {
  /// A product's tile: pixels, and fours of channels. With 0, they follow from the layer's size.
  int rows = 0;
  int columns = 0;
  /// A product's depth is split until each compute unit has this many items.
  int items_per_unit = 384;
  int group_size = 256;
};

/// The first is the default.
std::span<const Preference> preferences();

/// In the terms of kernels/product.cl.
struct ProductSize {
  int64_t pixels = 1;
  int64_t fours = 1;  ///< Of output channels, in each group.
  int64_t groups = 1;
  int64_t taps = 1;
  int64_t steps = 1;  ///< In each tap.
};

struct WorkTiling {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t across = 1;
  int64_t down = 1;
  int64_t slices = 1;
};

/// Its work-groups are no larger than the preference's, which is a power of two.
WorkTiling tile_product(const ProductSize& size, const Preference& preference,
                        const DeviceLimits& limits);

}  // namespace dunnock::opencl
