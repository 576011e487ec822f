#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"
#include "ops/definition.hpp"

namespace dunnock::ir {

inline size_t index_of(Value value) { return static_cast<size_t>(value); }

/// What a graph holds for each Value.
struct ValueData {
  /// The source model's name, if it has this very tensor.
  std::string name{};
  TensorInfo info{};
  /// Never written to: other graphs may share it.
  std::optional<Tensor> constant{};
};

struct Node;

/// Each value is an input, a constant, the output of one node, or unused. Nodes are in an order in
/// which they can run, and those that touch variables run in that order. A graph's output may be
/// any value, even twice.
struct Graph {
  std::vector<ValueData> values;
  std::vector<Node> nodes;
  std::vector<Value> inputs;
  std::vector<Value> outputs;

  ValueData& operator[](Value value) { return values[index_of(value)]; }
  const ValueData& operator[](Value value) const { return values[index_of(value)]; }

  /// Invalidates references to values.
  Value add_value(ValueData data);

  /// Null unless the value is a constant.
  [[nodiscard]] const Tensor* constant(Value value) const;
  /// The elements of an integer constant.
  [[nodiscard]] std::optional<std::vector<int64_t>> integers(Value value) const;
  [[nodiscard]] ops::Operands operands(const Node& node) const;
};

struct Node {
  /// The source model's name for the layer. Several nodes may come from one layer.
  std::string name{};
  Operator op{};
  std::vector<Value> inputs{};
  std::vector<Value> outputs{};
  /// If's two branches, or Loop's body. A body sees nothing but its own inputs and constants.
  std::vector<Graph> bodies{};
  /// For a Custom node that stands in for what an importer can't take: why.
  std::string refusal{};

  /// Value::None if it is left out.
  [[nodiscard]] Value input(size_t index) const {
    return index < inputs.size() ? inputs[index] : Value::None;
  }
  template <typename Op>
  [[nodiscard]] const Op* as() const {
    return std::get_if<Op>(&op);
  }
};

/// Such as `Convolution "conv1"`, for messages.
std::string describe(const Node& node);

/// Whether the node, or any within its bodies, reads or writes a variable.
bool touches_state(const Node& node);

/// Validates a node against the graph's values, and gives its outputs. The quantisation of a result
/// is read from `result`, as in ops::infer. Errors name the node. Not for ReadVariable or Custom,
/// whose outputs are as declared.
std::vector<TensorInfo> infer_outputs(const Graph& graph, const Node& node,
                                      const TensorInfo* result);

/// Throws unless the graph and its bodies keep the rules above, and each node's outputs agree with
/// its definition.
void verify(const Graph& graph);

inline constexpr int kNoNode = -1;

/// Who makes and who reads each value, as indices into the graph's nodes when this was made.
class Links {
 public:
  explicit Links(const Graph& graph);

  /// kNoNode for an input or a constant.
  [[nodiscard]] int producer(Value value) const { return producers_[index_of(value)]; }
  /// In order, and once for each use.
  [[nodiscard]] const std::vector<int>& consumers(Value value) const {
    return consumers_[index_of(value)];
  }
  [[nodiscard]] bool is_output(Value value) const { return outputs_[index_of(value)]; }
  /// The node that makes the one use of a value, or kNoNode if it has other uses or is an output.
  [[nodiscard]] int sole_consumer(Value value) const {
    return consumers(value).size() == 1 && !is_output(value) ? consumers(value).front() : kNoNode;
  }

 private:
  std::vector<int> producers_;
  std::vector<std::vector<int>> consumers_;
  std::vector<bool> outputs_;
};

}  // namespace dunnock::ir
