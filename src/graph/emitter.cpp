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

Value Emitter::input(const std::string& name, const TensorInfo& info) {
  validate_quantization(info);
  return graph_.inputs.emplace_back(graph_.add_value({name, info}));
}

Value Emitter::constant(const Tensor& tensor, const Quantization& quantization) {
  TensorInfo info{tensor.type(), tensor.shape(), quantization};
  validate_quantization(info);
  return graph_.add_value({"", std::move(info), tensor});
}

Value Emitter::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

Value Emitter::scalar(DataType type, double value) {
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
    return std::vector{integers({known.begin(), known.end()})};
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

Value Emitter::unary(op::UnaryKind kind, Value x, float alpha, float beta) {
  return add(op::Unary{kind, alpha, beta}, {x});
}

Value Emitter::binary(op::BinaryKind kind, Value left, Value right) {
  return add(op::Binary{kind}, {left, right});
}

Value Emitter::binary(op::BinaryKind kind, Value x, double right) {
  return binary(kind, x, scalar(type(x), right));
}

Value Emitter::compare(op::CompareKind kind, Value left, Value right) {
  return add(op::Compare{kind}, {left, right});
}

Value Emitter::select(Value condition, Value if_true, Value if_false) {
  return add(op::Select{}, {condition, if_true, if_false});
}

Value Emitter::cast(Value x, DataType type) {
  return data(x).info.type == type && !is_quantized(data(x).info) ? x : add(op::Cast{type}, {x});
}

Value Emitter::reshape(Value x, const std::vector<int64_t>& shape) {
  return reshape(x, integers(shape));
}

Value Emitter::reshape(Value x, Value shape) { return add(op::Reshape{}, {x, shape}); }

Value Emitter::transpose(Value x, const std::vector<int64_t>& permutation) {
  bool identity = shape(x).has_rank() && shape(x).rank() == std::ssize(permutation);
  for (int64_t axis = 0; identity && axis < std::ssize(permutation); ++axis) {
    identity = permutation[axis] == axis;
  }
  return identity ? x : add(op::Transpose{}, {x, integers(permutation)});
}

Value Emitter::squeeze(Value x, const std::vector<int64_t>& axes) {
  return add(op::Squeeze{}, {x, integers(axes)});
}

Value Emitter::unsqueeze(Value x, const std::vector<int64_t>& axes) {
  return add(op::Unsqueeze{}, {x, integers(axes)});
}

Value Emitter::slice(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  return add(op::Slice{},
             {x, integers({start}), integers({end}), integers({axis}), integers({step})});
}

Value Emitter::concatenate(const std::vector<Value>& parts, int axis) {
  return parts.size() == 1 ? parts.front() : add(op::Concatenate{axis}, parts);
}

Value Emitter::reduce(op::ReduceKind kind, Value x, const std::vector<int64_t>& axes, bool keep) {
  return add(op::Reduce{kind, keep}, {x, integers(axes)});
}

Value Emitter::dimension(Value x, int axis) {
  const Shape known = shape(x);
  if (known.has_rank()) {
    const int64_t size = known[ops::normalize_axis(axis, known.rank())];
    if (size != kDynamic) return integers({size});
  }
  return add(op::Gather{}, {shape_of(x), integers({axis})});
}

}  // namespace dunnock::ir
