#include "backends/backend.hpp"

namespace dunnock {

ops::Operands Specialization::operands(const ir::Node& node) const {
  std::vector<ops::Operand> found;
  found.reserve(node.inputs.size());
  for (const Value input : node.inputs) {
    found.push_back(input == Value::None ? ops::Operand{}
                                         : ops::Operand{&info(input), values(input)});
  }
  return ops::Operands(std::move(found));
}

std::vector<TensorInfo> Specialization::outputs(const ir::Node& node) const {
  std::vector<TensorInfo> found;
  found.reserve(node.outputs.size());
  for (const Value output : node.outputs) found.push_back(info(output));
  return found;
}

}  // namespace dunnock
