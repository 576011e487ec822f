#include "support/made_up.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::testing {

std::vector<Tensor> made_up_inputs(const std::vector<Port>& ports, int64_t size,
                                   int64_t most_bytes) {
  std::vector<Tensor> tensors;
  for (const Port& port : ports) {
    Shape shape = port.default_shape.is_static() ? port.default_shape : port.info.shape;
    if (!shape.has_rank()) shape = {size, size};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kDynamic) shape[axis] = size;
    }
    if ((most_bytes -= byte_count(port.info.type, shape)) < 0) {
      fail(ErrorKind::Limit, "input \"{}\" is too large to make up", port.name);
    }
    const Tensor values(DataType::Float32, shape);
    size_t index = tensors.size() + size;
    for (float& value : values.mutable_values<float>())
      value = static_cast<float>(index++ * 5 % 7) / 4;
    tensors.push_back(quantize(values, port.info.type));
  }
  return tensors;
}

}  // namespace dunnock::testing
