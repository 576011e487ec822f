#include "graph/emitter.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/operation_meter.hpp"
#include "core/types.hpp"

namespace dunnock::ir {
namespace {

// Shape arithmetic is far smaller than this. Weights are left to the folding pass, so that the
// graph as imported keeps them in their stored form.
constexpr int64_t kFoldedElements = 256;
// For what tensors of that size don't bound, such as the samples of a region.
constexpr int64_t kFoldedOperations = 1 << 16;
// This much of a name counts as a node, since all that a layer is lowered to have copies of it.
constexpr int64_t kNameBytes = 1024;

bool is_small(const TensorInfo& info) {
  return info.shape.is_static() && info.shape.element_count() <= kFoldedElements;
}

}  // namespace

const ValueData& Emitter::data(Value value) const {
  if (value == Value::None) invalid("a required input is missing");
  if (index_of(value) >= graph_.values.size()) {
    fail(ErrorKind::InvalidArgument, "value {} isn't in this graph", static_cast<int>(value));
  }
  return graph_[value];
}

int Emitter::rank(Value value) const {
  if (!shape(value).has_rank()) unsupported("the rank of an input isn't known until it runs");
  return shape(value).rank();
}

std::vector<Term> Emitter::terms(const std::vector<Value>& values) {
  std::vector<Term> all;
  all.reserve(values.size());
  for (const Value value : values) all.push_back(term(value));
  return all;
}

Term Emitter::input(const std::string& name, const TensorInfo& info) {
  validate_quantization(info);
  return term(graph_.inputs.emplace_back(graph_.add_value({name, info})));
}

Term Emitter::constant(const Tensor& tensor, const Quantization& quantization) {
  TensorInfo info{tensor.type(), tensor.shape(), quantization};
  validate_quantization(info);
  return term(graph_.add_value({"", std::move(info), tensor}));
}

Term Emitter::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

Term Emitter::scalar(DataType type, double value) {
  const Tensor tensor = uninitialized_tensor(type, {});
  write_reals({&value, 1}, tensor);
  return constant(tensor);
}

std::vector<Value> Emitter::add_all(const Operator& op, const std::vector<Value>& inputs,
                                    const TensorInfo* result) {
  return add_node({.op = op, .inputs = inputs}, result);
}

std::vector<Value> Emitter::add_node(Node node, const TensorInfo* result) {
  if (node.name.empty()) node.name = layer_;
  for (const Value input : node.inputs) {
    if (input != Value::None) std::ignore = data(input);
  }
  const std::vector<TensorInfo> outputs = infer_outputs(graph_, node, result);
  if (auto folded = fold(node, outputs)) return *std::move(folded);
  return add_declared(std::move(node), outputs);
}

std::vector<Value> Emitter::add_declared(Node node, const std::vector<TensorInfo>& outputs) {
  if (node.name.empty()) node.name = layer_;
  node_count_ += std::ssize(node.name) / kNameBytes;
  count_node();
  node.outputs.clear();
  for (const TensorInfo& info : outputs) node.outputs.push_back(graph_.add_value({"", info}));
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

void Emitter::count_node() {
  if (++node_count_ > limits_.nodes) {
    fail(ErrorKind::Limit, "the model has more than the limit of {} nodes", limits_.nodes);
  }
}

std::optional<std::vector<Value>> Emitter::fold(const Node& node,
                                                const std::vector<TensorInfo>& outputs) {
  if (evaluator_ == nullptr || ops::is_control(node.op) || node.as<op::Dequantize>() != nullptr) {
    return std::nullopt;
  }
  if (node.as<op::ShapeOf>() != nullptr && shape(node.inputs[0]).is_static()) {
    const Shape known = shape(node.inputs[0]);
    count_node();
    return std::vector<Value>{integers({known.begin(), known.end()})};
  }
  const ops::Operands inputs = graph_.operands(node);
  const auto is_known = [](const ops::Operand& input) {
    return !input || (input.values != nullptr && is_small(*input.info));
  };
  if (!std::ranges::all_of(inputs, is_known) || !std::ranges::all_of(outputs, is_small)) {
    return std::nullopt;
  }
  count_node();
  std::vector<Tensor> tensors;
  try {
    const OperationMeter meter(kFoldedOperations);
    tensors = evaluator_(node.op, inputs, outputs.data());
  } catch (const Error&) {
    return std::nullopt;  // The node may lie in a branch that never runs. If not, the run says why.
  }
  std::vector<Value> values;
  for (size_t i = 0; i < tensors.size(); ++i) {
    values.push_back(constant(tensors[i], outputs[i].quantization));
  }
  return values;
}

}  // namespace dunnock::ir
