#pragma once

// Winograd's minimal filtering along one axis: 4 outputs of a window of r taps take r + 3 products
// for each pair of channels, in place of 4 r. These are the transforms on either side of those.

#include "backends/cpu/kernels/results.hpp"

namespace dunnock::cpu {

/// The outputs in a tile.
inline constexpr int64_t kLineOutputs = 4;
inline constexpr int kFewestLinePoints = 6;
inline constexpr int kMostLinePoints = 8;
/// A form of n points takes the first n - 1 of these, and infinity.
inline constexpr double kLinePoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};

/// Neighbouring pixels of a line, and their tiles. With a dilation of d, a tile has every d-th
/// pixel, and tile t starts at pixel t / d * 4 * d + t % d.
struct LineTiles {
  int64_t tiles = 0;
  int64_t dilation = 1;
  /// Only the pixels from `first` up to `end` exist.
  int64_t first = 0;
  int64_t end = 0;
  int64_t channels = 0;
  /// A row for each tile, of `stride` floats, and such a matrix for each point.
  float* points = nullptr;
  int64_t stride = 0;
  int64_t point_stride = 0;
};

struct LineWinogradKernel {
  /// `input` is where pixel `first` is, and `zeros` is a pixel of them.
  void (*transform_input)(const LineTiles& tiles, const float* input, const float* zeros);
  /// The results have a row for each pixel.
  void (*transform_output)(const LineTiles& tiles, const Results& results);
};

struct LineWinogradKernels {
  /// By their points, from the fewest.
  LineWinogradKernel forms[kMostLinePoints - kFewestLinePoints + 1];
  /// Gives each pixel's sum of squares. It may write three more.
  void (*measure)(const float* input, int64_t pixels, int64_t channels, float* energies);
};

}  // namespace dunnock::cpu
