#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/graph.hpp"

namespace dunnock::ir {
namespace {

void require_alike(const TensorInfo& found, const TensorInfo& wanted, std::string_view what) {
  if (!same_encoding(found, wanted) || !compatible(found.shape, wanted.shape)) {
    invalid("{} must be {}, with the same quantisation, but is {}", what, to_string(wanted),
            to_string(found));
  }
}

void require_single(const TensorInfo& info, bool right_type, std::string_view what) {
  if (!right_type || (info.shape.is_static() && info.shape.element_count() != 1)) {
    invalid("{} can't be {}", what, to_string(info));
  }
}

void require_condition(const TensorInfo& info) {
  require_single(info, info.type == DataType::Bool, "a condition is one bool, and");
}

const TensorInfo& required_input(const Graph& graph, const Node& node, size_t index) {
  if (node.input(index) == Value::None) invalid("input {} is missing", index);
  return graph[node.input(index)].info;
}

std::vector<TensorInfo> infer_if(const Graph& graph, const Node& node) {
  require_condition(required_input(graph, node, 0));
  if (node.bodies.size() != 2) invalid("it needs 2 branches, but has {}", node.bodies.size());
  for (const Graph& branch : node.bodies) {
    if (branch.inputs.size() + 1 != node.inputs.size()) {
      invalid("a branch takes {} inputs, but is given {}", branch.inputs.size(),
              node.inputs.size() - 1);
    }
    for (size_t i = 0; i < branch.inputs.size(); ++i) {
      require_alike(required_input(graph, node, i + 1), branch[branch.inputs[i]].info,
                    "a branch's input");
    }
  }
  const Graph& first = node.bodies[0];
  const Graph& second = node.bodies[1];
  if (first.outputs.size() != second.outputs.size()) {
    invalid("its branches give {} and {} outputs", first.outputs.size(), second.outputs.size());
  }
  std::vector<TensorInfo> outputs;
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    TensorInfo& output = outputs.emplace_back(first[first.outputs[i]].info);
    const TensorInfo& other = second[second.outputs[i]].info;
    output.shape = either(output.shape, other.shape);
    require_alike(other, output, "the second branch's output");
  }
  return outputs;
}

Shape without_first_axis(const Shape& shape) {
  if (!shape.has_rank()) return shape;
  if (shape.rank() == 0) invalid("it can't scan a scalar");
  return Shape(std::span(shape.begin() + 1, shape.end()));
}

/// The number of trips, if the graph shows it.
int64_t trips_of(const Graph& graph, const Node& node, const op::Loop& loop) {
  const Graph& body = node.bodies[0];
  const std::vector<int64_t> always{1};
  const bool may_stop = body.integers(body.outputs[0]) != always ||
                        (node.input(1) != Value::None && graph.integers(node.input(1)) != always);
  if (may_stop) return kDynamic;
  std::optional<int64_t> trips;
  if (node.input(0) != Value::None) {
    const auto most = graph.integers(node.input(0));
    if (!most) return kDynamic;
    trips = std::max<int64_t>(most->front(), 0);
  }
  for (int i = 0; i < loop.scanned; ++i) {
    const Shape& shape = graph[node.inputs[2 + loop.carried + i]].info.shape;
    if (!shape.has_rank() || shape[0] == kDynamic) return kDynamic;
    trips = std::min(trips.value_or(shape[0]), shape[0]);
  }
  return trips.value_or(kDynamic);
}

std::vector<TensorInfo> infer_loop(const Graph& graph, const Node& node, const op::Loop& loop) {
  if (node.bodies.size() != 1) invalid("it needs 1 body, but has {}", node.bodies.size());
  const Graph& body = node.bodies[0];
  const auto carried = static_cast<size_t>(loop.carried);
  const size_t varying = carried + loop.scanned;
  if (loop.carried < 0 || loop.scanned < 0 || node.inputs.size() < 2 + varying ||
      body.inputs.size() + 1 != node.inputs.size() || body.outputs.size() < 1 + carried) {
    invalid("a body of {} inputs and {} outputs doesn't suit {} inputs, {} carried and {} scanned",
            body.inputs.size(), body.outputs.size(), node.inputs.size(), loop.carried,
            loop.scanned);
  }
  if (node.input(0) != Value::None) {
    const TensorInfo& most = graph[node.input(0)].info;
    require_single(most, is_integer(most.type), "the most trips is one integer, and");
  }
  if (node.input(1) != Value::None) require_condition(graph[node.input(1)].info);
  require_condition(body[body.outputs[0]].info);
  require_alike(body[body.inputs[0]].info, {DataType::Int64, {}}, "the trip");
  for (size_t i = 0; i + 1 < body.inputs.size(); ++i) {
    TensorInfo given = required_input(graph, node, 2 + i);
    if (i >= carried && i < varying) given.shape = without_first_axis(given.shape);
    require_alike(given, body[body.inputs[1 + i]].info, "the body's input");
  }
  std::vector<TensorInfo> outputs;
  for (size_t i = 0; i + 1 < body.outputs.size(); ++i) {
    TensorInfo& output = outputs.emplace_back(body[body.outputs[1 + i]].info);
    if (i < carried) {
      require_alike(output, body[body.inputs[1 + i]].info, "a carried value");
      output.shape = either(output.shape, graph[node.inputs[2 + i]].info.shape);
    } else if (output.shape.has_rank()) {
      Shape stacked{trips_of(graph, node, loop)};
      for (const int64_t size : output.shape) stacked.push_back(size);
      output.shape = stacked;
    }
  }
  return outputs;
}

void verify_outputs(const Graph& graph, const Node& node) {
  if (node.as<op::Custom>() != nullptr || node.as<op::ReadVariable>() != nullptr) return;
  const std::vector<TensorInfo> outputs =
      infer_outputs(graph, node, node.outputs.empty() ? nullptr : &graph[node.outputs[0]].info);
  if (outputs.size() != node.outputs.size()) {
    invalid("{} has {} outputs, but gives {}", describe(node), node.outputs.size(), outputs.size());
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorInfo& declared = graph[node.outputs[i]].info;
    if (!same_encoding(declared, outputs[i]) || !compatible(declared.shape, outputs[i].shape)) {
      invalid("{} gives {}, but its output is {}, or is quantised differently", describe(node),
              to_string(outputs[i]), to_string(declared));
    }
  }
}

}  // namespace

std::vector<TensorInfo> infer_outputs(const Graph& graph, const Node& node,
                                      const TensorInfo* result) {
  try {
    if (node.as<op::If>() != nullptr) return infer_if(graph, node);
    if (const auto* loop = node.as<op::Loop>()) return infer_loop(graph, node, *loop);
    if (node.as<op::WriteVariable>() == nullptr) {
      return ops::infer(node.op, graph.operands(node), result);
    }
    required_input(graph, node, 0);
    return {};
  } catch (const Error& error) {
    rethrow_within(describe(node), error);
  }
}

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.values.size());
  const auto define = [&](Value value) {
    if (index_of(value) >= defined.size() || defined[index_of(value)]) {
      invalid("value {} is defined twice, or doesn't exist", static_cast<int>(value));
    }
    defined[index_of(value)] = true;
    validate_quantization(graph[value].info);
  };
  const auto use = [&](Value value) {
    if (index_of(value) >= defined.size() || !defined[index_of(value)]) {
      invalid("value {} is used before it is defined", static_cast<int>(value));
    }
  };
  for (size_t index = 0; index < graph.values.size(); ++index) {
    const ValueData& value = graph.values[index];
    if (!value.constant) continue;
    define(static_cast<Value>(index));
    if (value.constant->type() != value.info.type || value.constant->shape() != value.info.shape) {
      invalid("constant \"{}\" doesn't hold {}", value.name, to_string(value.info));
    }
  }
  std::ranges::for_each(graph.inputs, define);
  for (const Node& node : graph.nodes) {
    for (const Value input : node.inputs) {
      if (input != Value::None) use(input);
    }
    std::ranges::for_each(node.outputs, define);
    std::ranges::for_each(node.bodies, verify);
    verify_outputs(graph, node);
  }
  std::ranges::for_each(graph.outputs, use);
}

}  // namespace dunnock::ir
