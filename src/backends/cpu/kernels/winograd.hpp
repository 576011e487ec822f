#pragma once

// Winograd's minimal filtering for 3x3 windows: a tile of m x m outputs takes (m + 2)^2 products
// for each pair of channels, in place of 9 m^2. Those products are matrix products, one for each
// point of the transformed tile; these kernels are the transforms on either side of them.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// The fewest input channels that the transforms take: one of their widest vectors.
inline constexpr int64_t kWinogradChannels = 16;

/// A tile may have this many times the energy of any one output's window. An even one has 4 times,
/// so the errors are at most about 16 times the usual.
constexpr float kMostEnergyRatio = 0x1p10F;
/// Beside a tile with this much, values whose squares underflow are as good as zeros.
constexpr float kLeastEnergy = 0x1p-60F;

/// What the input transform gives for a tile whose outputs would spoil each other.
inline constexpr uint32_t kDirectTile = UINT32_MAX;

struct WinogradInput {
  /// The tile's pixels, row by row, each of `channels` floats or bytes.
  const void* const* pixels = nullptr;
  int64_t channels = 0;
  /// Bytes are taken as (byte ^ flip), from 0 to 255, plus `offset`, and written as shorts.
  uint8_t flip = 0;
  int32_t offset = 0;
  void* points = nullptr;
  int64_t point_stride = 0;  ///< In elements.
  /// The part of the tile's outputs that is within the image.
  int64_t rows = 0;
  int64_t columns = 0;
};

struct WinogradOutput {
  /// 32-bit sums, which can be read for a whole vector past their last.
  const void* points = nullptr;
  int64_t point_stride = 0;
  int64_t channels = 0;
  /// The part of the tile that is within the image.
  int64_t rows = 0;
  int64_t columns = 0;
  /// The result's row for the tile's first pixel, and for the pixel below that.
  int64_t first_pixel = 0;
  int64_t image_width = 0;
  /// A bit for each output, row by row, whose window is all zeros, and whose sum is taken as zero.
  uint32_t blanks = 0;
};

struct WinogradKernel {
  int size = 0;  ///< m
  /// Gives the tile's WinogradOutput::blanks, or kDirectTile.
  uint32_t (*transform_input)(const WinogradInput& tile) = nullptr;
  void (*transform_output)(const WinogradOutput& tile, const Results& results) = nullptr;
};

struct WinogradKernels {
  WinogradKernel floats_2;
  WinogradKernel floats_4;
  /// Exact: the weights' transform is scaled by 4 to keep it whole, and the output's divides by 4.
  WinogradKernel integers_2;
};

}  // namespace dunnock::cpu
