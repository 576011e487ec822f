#pragma once

#include <cstddef>

#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"

namespace armnnUtils {

// Axis i goes to axis mapping[i]. Transpose.hpp has the inverse.

armnn::TensorShape Permuted(const armnn::TensorShape& shape,
                            const armnn::PermutationVector& mapping);
armnn::TensorInfo Permuted(const armnn::TensorInfo& info, const armnn::PermutationVector& mapping);

/// The shape is that of the result.
void Permute(const armnn::TensorShape& to_shape, const armnn::PermutationVector& mapping,
             const void* from, void* to, std::size_t element_bytes);

}  // namespace armnnUtils
