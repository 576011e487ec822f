// The bodies of If and Loop are emitted into the outer graph, and then moved out of it.

#include <unordered_map>
#include <utility>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/emitter.hpp"

namespace dunnock::ir {
namespace {

/// Sets the graph's nodes aside while a body's are emitted, and puts them back however that ends.
class BodyScope {
 public:
  BodyScope(Graph& graph, int& depth, int limit) : graph_(graph), depth_(depth) {
    if (depth >= limit) {
      fail(ErrorKind::Limit, "subgraphs are nested deeper than the limit of {}", limit);
    }
    ++depth_;
    outer_ = take();
  }
  BodyScope(const BodyScope&) = delete;
  BodyScope& operator=(const BodyScope&) = delete;
  ~BodyScope() {
    graph_.nodes = std::move(outer_);
    --depth_;
  }

  std::vector<Node> take() { return std::exchange(graph_.nodes, {}); }

 private:
  Graph& graph_;
  int& depth_;
  std::vector<Node> outer_;
};

}  // namespace

Graph extract_body(const Graph& outer, std::vector<Node> nodes,
                   const std::vector<Value>& parameters, const std::vector<Value>& outputs,
                   std::vector<Value>& captured) {
  Graph body;
  std::unordered_map<Value, Value> inner;
  const auto define = [&](Value value) { return inner[value] = body.add_value(outer[value]); };
  const auto use = [&](Value value) {
    if (value == Value::None) return value;
    if (const auto found = inner.find(value); found != inner.end()) return found->second;
    if (outer[value].constant) return define(value);
    captured.push_back(value);
    return body.inputs.emplace_back(define(value));
  };
  for (const Value value : parameters) body.inputs.push_back(define(value));
  for (const Value value : captured) body.inputs.push_back(define(value));
  for (Node& node : nodes) {
    for (Value& input : node.inputs) input = use(input);
    for (Value& output : node.outputs) output = define(output);
  }
  for (const Value value : outputs) {
    if (index_of(value) >= outer.values.size()) invalid("a subgraph's output is missing");
    body.outputs.push_back(use(value));
  }
  body.nodes = std::move(nodes);
  return body;
}

Node make_if(const Graph& outer, Value condition, std::vector<Node> true_nodes,
             const std::vector<Value>& true_outputs, std::vector<Node> false_nodes,
             const std::vector<Value>& false_outputs) {
  Node node{.op = op::If{}};
  std::vector<Value> captured;
  Graph first = extract_body(outer, std::move(true_nodes), {}, true_outputs, captured);
  Graph second = extract_body(outer, std::move(false_nodes), {}, false_outputs, captured);
  for (size_t i = first.inputs.size(); i < captured.size(); ++i) {
    first.inputs.push_back(first.add_value(outer[captured[i]]));
  }
  node.inputs = std::move(captured);
  node.inputs.insert(node.inputs.begin(), condition);
  node.bodies.push_back(std::move(first));
  node.bodies.push_back(std::move(second));
  return node;
}

std::vector<Value> Emitter::add_if(Value condition,
                                   const std::function<std::vector<Value>()>& if_true,
                                   const std::function<std::vector<Value>()>& if_false) {
  const std::string layer = layer_;
  const bool is_bool = type(condition) == DataType::Bool;
  if (const auto known = graph_.integers(condition); is_bool && known && known->size() == 1) {
    std::vector<Node> nodes;
    std::vector<Value> outputs;
    {
      BodyScope scope(graph_, depth_, limits_.nesting);
      outputs = known->front() != 0 ? if_true() : if_false();
      nodes = scope.take();
    }
    for (Node& node : nodes) graph_.nodes.push_back(std::move(node));
    layer_ = layer;
    return outputs;
  }
  Node node;
  {
    BodyScope scope(graph_, depth_, limits_.nesting);
    const std::vector<Value> true_outputs = if_true();
    std::vector<Node> true_nodes = scope.take();
    const std::vector<Value> false_outputs = if_false();
    node = make_if(graph_, condition, std::move(true_nodes), true_outputs, scope.take(),
                   false_outputs);
  }
  layer_ = layer;
  return add_node(std::move(node));
}

std::vector<Value> Emitter::add_loop(const LoopInputs& inputs,
                                     const std::function<TripResult(const Trip&)>& body) {
  const std::string layer = layer_;
  Trip trip{.index = graph_.add_value({"", {DataType::Int64, {}}})};
  for (const Value value : inputs.carried) {
    trip.carried.push_back(graph_.add_value({"", info(value)}));
  }
  for (const Value value : inputs.scanned) {
    TensorInfo slice = info(value);
    if (slice.shape.rank() > 0) {
      slice.shape = Shape(std::span(slice.shape.begin() + 1, slice.shape.end()));
    }
    trip.slices.push_back(graph_.add_value({"", slice}));
  }

  Node node{.op = op::Loop{static_cast<int>(inputs.carried.size()),
                           static_cast<int>(inputs.scanned.size()), inputs.reverse},
            .inputs = {inputs.most_trips, inputs.condition}};
  const auto append = [](std::vector<Value>& list, const std::vector<Value>& more) {
    list.insert(list.end(), more.begin(), more.end());
  };
  append(node.inputs, inputs.carried);
  append(node.inputs, inputs.scanned);
  while (node.bodies.empty()) {
    BodyScope scope(graph_, depth_, limits_.nesting);
    const TripResult result = body(trip);
    if (result.carried.size() != trip.carried.size()) {
      invalid("a loop carries {} values, but its body gives {}", trip.carried.size(),
              result.carried.size());
    }
    bool changed = false;
    for (size_t i = 0; i < trip.carried.size(); ++i) {
      const Shape loosened = either(shape(trip.carried[i]), shape(result.carried[i]));
      changed |= std::exchange(graph_[trip.carried[i]].info.shape, loosened) != loosened;
    }
    if (changed) continue;
    std::vector<Value> parameters{trip.index};
    append(parameters, trip.carried);
    append(parameters, trip.slices);
    std::vector<Value> outputs{result.go_on == Value::None ? scalar(DataType::Bool, 1)
                                                           : result.go_on};
    append(outputs, result.carried);
    append(outputs, result.collected);
    std::vector<Value> captured;
    node.bodies.push_back(extract_body(graph_, scope.take(), parameters, outputs, captured));
    append(node.inputs, captured);
  }
  layer_ = layer;
  return add_node(std::move(node));
}

}  // namespace dunnock::ir
