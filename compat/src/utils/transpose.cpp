#include "armnnUtils/Transpose.hpp"

#include <cstring>

#include "armnnUtils/Permute.hpp"
#include "armnnUtils/TensorUtils.hpp"

namespace armnnUtils {
namespace {

armnn::PermutationVector inverse_of(const armnn::PermutationVector& order) {
  std::vector<unsigned int> inverse(order.GetSize());
  for (unsigned int axis = 0; axis < order.GetSize(); ++axis) inverse[order[axis]] = axis;
  return {inverse.data(), order.GetSize()};
}

}  // namespace

armnn::TensorShape TransposeTensorShape(const armnn::TensorShape& shape,
                                        const armnn::PermutationVector& order) {
  if (order.GetSize() != shape.GetNumDimensions()) {
    throw armnn::InvalidArgumentException("a permutation of " + std::to_string(order.GetSize()) +
                                          " axes doesn't fit a tensor of " +
                                          std::to_string(shape.GetNumDimensions()));
  }
  armnn::TensorShape result = shape;
  for (unsigned int axis = 0; axis < order.GetSize(); ++axis) result[axis] = shape[order[axis]];
  return result;
}

armnn::TensorInfo TransposeTensorShape(const armnn::TensorInfo& info,
                                       const armnn::PermutationVector& order) {
  armnn::TensorInfo result = info;
  result.SetShape(TransposeTensorShape(info.GetShape(), order));
  if (const auto axis = info.GetQuantizationDim(); axis.has_value()) {
    result.SetQuantizationDim(inverse_of(order)[axis.value()]);
  }
  return result;
}

void Transpose(const armnn::TensorShape& from_shape, const armnn::PermutationVector& order,
               const void* from, void* to, std::size_t element_bytes) {
  if (from == nullptr || to == nullptr || element_bytes == 0) {
    throw armnn::InvalidArgumentException("moving elements needs two buffers, and their size");
  }
  const armnn::TensorShape to_shape = TransposeTensorShape(from_shape, order);
  std::vector<std::size_t> strides(order.GetSize());
  for (unsigned int axis = 0; axis < order.GetSize(); ++axis) {
    strides[axis] = GetNumElementsAfter(from_shape, order[axis]);
  }
  const std::size_t count = to_shape.GetNumElements();
  for (std::size_t index = 0; index < count; ++index) {
    std::size_t source = 0, rest = index;
    for (unsigned int axis = order.GetSize(); axis-- > 0; rest /= to_shape[axis]) {
      source += rest % to_shape[axis] * strides[axis];
    }
    std::memcpy(static_cast<char*>(to) + index * element_bytes,
                static_cast<const char*>(from) + source * element_bytes, element_bytes);
  }
}

armnn::TensorShape Permuted(const armnn::TensorShape& shape,
                            const armnn::PermutationVector& mapping) {
  return TransposeTensorShape(shape, inverse_of(mapping));
}

armnn::TensorInfo Permuted(const armnn::TensorInfo& info, const armnn::PermutationVector& mapping) {
  return TransposeTensorShape(info, inverse_of(mapping));
}

void Permute(const armnn::TensorShape& to_shape, const armnn::PermutationVector& mapping,
             const void* from, void* to, std::size_t element_bytes) {
  Transpose(TransposeTensorShape(to_shape, mapping), inverse_of(mapping), from, to, element_bytes);
}

}  // namespace armnnUtils
