#pragma once

// The lowerings in microsoft_algebra.cpp, for the table in microsoft.cpp.

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

void crop_and_resize(SourceLayer& layer);
void matrix_inverse(SourceLayer& layer);
void pairwise_distances(SourceLayer& layer);
void real_fourier(SourceLayer& layer);
void inverse_real_fourier(SourceLayer& layer);
void complex_product(SourceLayer& layer, bool conjugate);

}  // namespace dunnock::onnx
