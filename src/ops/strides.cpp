#include "ops/strides.hpp"

namespace dunnock::ops {

Strides strides_of(const Shape& shape) {
  Strides strides{};
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_multiply(stride, shape[axis]);
  }
  return strides;
}

Strides broadcast_strides(const Shape& shape, int rank) {
  const Strides dense = strides_of(shape);
  Strides strides{};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[rank - shape.rank() + axis] = shape[axis] == 1 ? 0 : dense[axis];
  }
  return strides;
}

}  // namespace dunnock::ops
