#pragma once

#include <cstddef>

#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"

namespace armnnUtils {

// Axis i comes from axis order[i]. Permute.hpp has the inverse.

armnn::TensorShape TransposeTensorShape(const armnn::TensorShape& shape,
                                        const armnn::PermutationVector& order);
armnn::TensorInfo TransposeTensorShape(const armnn::TensorInfo& info,
                                       const armnn::PermutationVector& order);

/// The shape is that of the source.
void Transpose(const armnn::TensorShape& from_shape, const armnn::PermutationVector& order,
               const void* from, void* to, std::size_t element_bytes);

}  // namespace armnnUtils
