#pragma once

// The lowerings in microsoft_algebra.cpp, for the table in microsoft.cpp.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

void crop_and_resize(Layer& layer);
void matrix_inverse(Layer& layer);
void pairwise_distances(Layer& layer);
void real_fourier(Layer& layer);
void inverse_real_fourier(Layer& layer);
void complex_product(Layer& layer, bool conjugate);

}  // namespace dunnock::onnx
