#include "core/made_up.hpp"

#include "core/types.hpp"

namespace dunnock {

Shape made_up_shape(const Port& port, bool any_axis) {
  Shape shape = port.info.shape;
  const bool suggested = port.default_shape.is_static() &&
                         (!shape.has_rank() || port.default_shape.rank() == shape.rank());
  if (suggested && !shape.has_rank()) return port.default_shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    if (suggested || any_axis || axis == 0) shape[axis] = suggested ? port.default_shape[axis] : 1;
  }
  return shape;
}

Tensor made_up_input(const Port& port, const Shape& shape, std::mt19937& generator) {
  const DataType type = port.info.type;
  Tensor tensor(is_float(type) ? DataType::Float32 : type, shape);
  if (is_float(type)) {
    std::uniform_real_distribution<float> unit(0, 1);
    for (float& value : tensor.mutable_values<float>()) value = unit(generator);
    return type == DataType::Float32 ? tensor : quantize(tensor, type);
  }
  const bool pixels = type == DataType::UInt8 && shape.rank() == 4;
  if (pixels || (!port.info.quantization.empty() && size_of(type) <= 2)) {
    for (std::byte& byte : tensor.mutable_bytes()) byte = static_cast<std::byte>(generator());
  }
  return tensor;
}

}  // namespace dunnock
