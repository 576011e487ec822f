#pragma once

// How a product is spread over a device, in the terms of kernels/product.cl.

#include <compare>
#include <vector>

#include "backends/opencl/device.hpp"

namespace dunnock::opencl {

/// What a product's code follows from. None of it changes with the shapes, unless the graph has
/// left a rank unknown.
struct ProductForm {
  /// Of its window, or 0 if each output pixel reads just its own.
  int axes = 0;
  bool is_transposed = false;
  /// The words that are loaded at once.
  int step = 4;
  /// Its Weights::Format, or -1 if the weights come with the run.
  int format = -1;
  /// Whether each row chooses its own weights.
  bool has_choices = false;
  /// Whether it rounds its input as it loads it, unless the tiling is staged. That takes a launch.
  bool rounds_as_it_loads = false;
  bool normalizes = false;
  /// Those that it takes to make each word of the input, or 0 if that is just loaded.
  int64_t depthwise_taps = 0;

  auto operator<=>(const ProductForm& other) const = default;
};

struct ProductSize {
  int64_t pixels = 1;
  int64_t fours = 1;  ///< Of outputs, in each group.
  int64_t groups = 1;
  int64_t taps = 1;
  int64_t words = 1;  ///< In each tap.
};

struct Tiling {
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t across = 1;
  int64_t down = 1;
  int64_t slices = 1;
  int64_t stage = 0;
  int64_t buffers = 0;
  int64_t turns = 1;
  /// Whether the weights are read as an image. Only tuning chooses that.
  bool uses_image = false;

  [[nodiscard]] int64_t group_size() const { return across * down * slices; }
  /// An item's loads from global memory in each step, and about how many registers it needs.
  [[nodiscard]] int64_t loads(int step) const;
  [[nodiscard]] int64_t registers(const ProductForm& form) const;
  /// How long its kernel takes to build, where 1 is usual.
  [[nodiscard]] double build_time(int step) const;
  /// How many of a tile's cells pass through local memory at a time, or 0 if none do.
  [[nodiscard]] int64_t round_cells(int64_t local_bytes) const;
};

/// Those that suit the device's profile.
std::vector<Tiling> tilings_for(const Device& device);

/// The like of a tiling that keeps to the device's local memory, and to so large a work-group.
Tiling fitted(Tiling tiling, const DeviceLimits& limits, int64_t largest_group);

/// A launch takes the host some 5 microseconds, and a large GPU 2.
inline constexpr double kLaunchCycles = 7000;

/// An estimate of the time, in a large GPU's cycles.
double cycles_of(const ProductForm& form, const ProductSize& size, const Tiling& tiling,
                 const DeviceLimits& limits);

}  // namespace dunnock::opencl
