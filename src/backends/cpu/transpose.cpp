#include "backends/cpu/transpose.hpp"

#include "backends/cpu/copier.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {

std::vector<Tensor> transpose_constant(const Operator& op, const ops::Operands& inputs,
                                       const TensorInfo* result) {
  Tensor output = uninitialized_tensor(result->type, result->shape);
  for (const ops::StridedCopy& copy : ops::copies_of(op, inputs, {result, 1})) {
    const Copier copier(copy.axes, static_cast<int64_t>(size_of(result->type)), default_isa());
    copier.run(inputs[0].values->bytes().data(), output.mutable_bytes().data());
  }
  return {output};
}

}  // namespace dunnock::cpu
