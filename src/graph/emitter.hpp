#pragma once

#include <functional>
#include <string>
#include <vector>

#include "dunnock/builder.hpp"
#include "graph/graph.hpp"
#include "graph/term.hpp"

namespace dunnock::ir {

/// Computes an operator's outputs from inputs whose values are all known.
using Evaluator = std::vector<Tensor> (*)(const Operator& op, const ops::Operands& inputs,
                                          const TensorInfo* result);

/// Appends checked nodes to a graph. The importers, the passes and Builder all write through it,
/// mostly by way of the terms that it gives.
class Emitter {
 public:
  /// With an evaluator, small nodes of constants and the shapes of static tensors become constants
  /// at once, so that later nodes can be inferred from them. Dequantize is never folded here.
  explicit Emitter(Graph& graph, Evaluator evaluator = nullptr, const Limits& limits = {})
      : graph_(graph), evaluator_(evaluator), limits_(limits) {}

  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }
  /// These are copies, since adding to the graph moves its values.
  [[nodiscard]] TensorInfo info(Value value) const { return data(value).info; }
  [[nodiscard]] Shape shape(Value value) const { return data(value).info.shape; }
  [[nodiscard]] DataType type(Value value) const { return data(value).info.type; }
  /// Throws ErrorKind::Unsupported if it isn't known.
  [[nodiscard]] int rank(Value value) const;

  /// Names the nodes that are added from now on.
  void set_layer(std::string name) { layer_ = std::move(name); }

  [[nodiscard]] Term term(Value value) { return {*this, value}; }
  [[nodiscard]] std::vector<Term> terms(const std::vector<Value>& values);

  Term input(const std::string& name, const TensorInfo& info);
  Term constant(const Tensor& tensor, const Quantization& quantization = {});
  /// An int64 vector.
  Term integers(const std::vector<int64_t>& values);
  /// A scalar of any type.
  Term scalar(DataType type, double value);

  /// `result` is as for ops::infer.
  std::vector<Value> add_all(const Operator& op, const std::vector<Value>& inputs,
                             const TensorInfo* result = nullptr);
  /// Returns the first output.
  Term add(const Operator& op, const std::vector<Value>& inputs,
           const TensorInfo* result = nullptr) {
    return term(add_all(op, inputs, result).front());
  }
  /// Adds a whole node, with any bodies. Its outputs are made here, and so is a missing name.
  std::vector<Value> add_node(Node node, const TensorInfo* result = nullptr);
  /// Adds a ReadVariable or a Custom node, whose outputs are as the caller says.
  std::vector<Value> add_declared(Node node, const std::vector<TensorInfo>& outputs);

  /// The functions emit their nodes through this emitter, and may use any earlier value. If the
  /// condition is constant, only the live one is called, and there is no If.
  std::vector<Value> add_if(Value condition, const std::function<std::vector<Value>()>& if_true,
                            const std::function<std::vector<Value>()>& if_false);
  /// `body` may be called more than once, as carried shapes turn out to change between trips.
  /// Gives the last carried values, and then the collected ones.
  std::vector<Value> add_loop(const LoopInputs& inputs,
                              const std::function<TripResult(const Trip&)>& body);

 private:
  [[nodiscard]] const ValueData& data(Value value) const;
  std::optional<std::vector<Value>> fold(const Node& node, const std::vector<TensorInfo>& outputs);
  void count_node();

  Graph& graph_;
  Evaluator evaluator_;
  Limits limits_;
  std::string layer_;
  int64_t node_count_ = 0;
  int depth_ = 0;
};

/// Moves `nodes`, which refer to the outer graph's values, into a graph of their own that gives
/// `outputs`. Its inputs stand for `parameters`, and then for `captured`, to which every other
/// outer value that they read is added. Constants are shared, not captured.
Graph extract_body(const Graph& outer, std::vector<Node> nodes,
                   const std::vector<Value>& parameters, const std::vector<Value>& outputs,
                   std::vector<Value>& captured);

/// An If node over two lists of nodes that refer to the outer graph's values, less its outputs.
Node make_if(const Graph& outer, Value condition, std::vector<Node> true_nodes,
             const std::vector<Value>& true_outputs, std::vector<Node> false_nodes,
             const std::vector<Value>& false_outputs);

}  // namespace dunnock::ir
