#pragma once

// A float convolution along a line of pixels, as in speech and time series, by minimal filtering.
// A long window is cut into groups of 4 taps. Group j of one tile reads what group 0 of the tile j
// further on does, so each input is transformed once, and the groups are the strips of one product.

#include "backends/cpu/products/dense_weights.hpp"

namespace dunnock::cpu {

/// Whether a Convolution's input may be a line that is long enough, by what the graph knows.
bool may_take_line_winograd(const ir::Node& node, const ProductOperands& operands);

/// From a layer's float32 panels, for a window of so many taps.
LineWeights transform_line_weights(const DenseWeights& weights, int64_t taps);

/// Whether it pays, for a layer that has those weights. A line is one pixel wide.
bool takes_line_winograd(const ops::WindowGeometry& geometry);

Stage line_winograd_stage(const DenseLayer& layer, const ops::WindowGeometry& geometry);

}  // namespace dunnock::cpu
