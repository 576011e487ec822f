#pragma once

// The names of one ONNX graph, and the walk that lowers its nodes.

#include <map>

#include "formats/onnx/items.hpp"
#include "formats/onnx/tensors.hpp"
#include "formats/onnx/token_axes.hpp"
#include "graph/emitter.hpp"
#include "graph/module.hpp"
#include "graph/packed_weights.hpp"

namespace dunnock::onnx {

/// What an ONNX name stands for.
///
/// ONNX keeps quantisation in its operators, and the graph keeps it in its values. So a value may
/// be quantised where ONNX sees plain integers or floats, and is converted only for those operators
/// that need it plain.
struct Symbol {
  Value value = Value::None;
  /// Whether ONNX sees the real values of a quantised value, rather than the stored ones.
  bool is_dequantized = false;
  /// The type in the file, if the value holds it widened.
  proto::ElementType narrow_type = proto::ElementType::Undefined;
  /// Whether it comes from a refused node, so that not even its type can be relied on.
  bool is_unknown = false;
  /// A sequence has these in place of a value.
  std::optional<Items> items{};
};

/// How one ONNX operator is lowered.
struct Lowering {
  std::string_view op{};
  void (*lower)(SourceLayer&) = nullptr;
  /// The graph operators that it becomes, for the documentation. Empty for one that no file has.
  std::string_view becomes{};
};

/// What all the graphs of one import share.
struct Importer {
  ir::Module& module;
  ir::Emitter& emit;
  TensorReader tensors;
  const Options& options;
  std::unordered_map<std::string_view, const Lowering*> lowerings{};
  std::map<std::pair<std::string_view, std::string_view>, const proto::Function*> functions{};
  /// Counts a function's nodes at each call, as they needn't emit anything.
  int64_t lowered_nodes = 0;
  TokenAxes token_axes{};
  /// What blocked_weights.hpp has noted, by the value that ONNX sees.
  struct Blocked {
    ir::BlockedMatrix matrix;
    std::optional<ir::PackedWeights> packed{};
  };
  std::map<Value, Blocked> blocked_weights{};
};

using Attributes = std::map<std::string_view, const proto::Attribute*>;

class Scope {
 public:
  /// For the model's own graph.
  Scope(Importer& importer, const proto::Graph& graph, const proto::Opsets& opsets)
      : importer_(importer), graph_(graph), opsets_(&opsets) {}
  /// For a subgraph, which sees the names of `outer`.
  Scope(const Scope& outer, const proto::Graph& graph);

  [[nodiscard]] Importer& importer() const { return importer_; }
  [[nodiscard]] ir::Emitter& emitter() const { return importer_.emit; }
  [[nodiscard]] const proto::Graph& graph() const { return graph_; }
  /// The version of the default domain.
  [[nodiscard]] int64_t opset() const;

  void define(std::string_view name, const Symbol& symbol);
  /// Null if there is no such name yet.
  [[nodiscard]] const Symbol* find(std::string_view name) const;
  /// A node's attributes, with a function's references replaced by its caller's values.
  [[nodiscard]] Attributes attributes_of(const proto::Node& node) const;
  [[nodiscard]] Symbol constant(const proto::Tensor& tensor) const;
  /// The value just as ONNX sees it, with no quantisation.
  Term plain(const Symbol& symbol);

  /// Lowers the graph, whose inputs have been defined, and gives its outputs.
  std::vector<Symbol> lower();
  /// Lowers a subgraph, and gives its outputs with no quantisation. Throws ErrorKind::Unsupported,
  /// naming each, if it has nodes that are refused.
  std::vector<Symbol> lower_body(const proto::Graph& body, const std::vector<Symbol>& inputs) const;

 private:
  /// Throws past the limit.
  void count_nodes(size_t count) const;
  /// Throws if the version of the node's domain is newer than the importer knows.
  void require_known_version(const proto::Node& node) const;
  void lower_node(const proto::Node& node);
  std::vector<Symbol> call(const proto::Function& function, const proto::Node& node,
                           const std::vector<Symbol>& inputs);
  std::vector<Symbol> apply(const Lowering& lowering, const proto::Node& node,
                            const std::vector<Symbol>& inputs);
  /// For an operator that has no lowering or that the user has registered. In custom.cpp.
  std::vector<Symbol> add_custom(const proto::Node& node, const std::vector<Symbol>& inputs);
  static op::Custom custom_named(const proto::Node& node);
  [[nodiscard]] const CustomOperator* registered(const proto::Node& node) const;
  /// What the file says of each of a node's outputs.
  [[nodiscard]] std::vector<std::optional<TensorInfo>> declared_outputs(
      const proto::Node& node) const;
  /// What can be said against a node's subgraphs without lowering them.
  [[nodiscard]] std::string missing_within(const proto::Node& node) const;
  /// `why` is empty if its only fault is that its inputs are unknown.
  std::vector<Symbol> refuse(const proto::Node& node, const std::vector<Symbol>& inputs,
                             std::string why);
  [[nodiscard]] const Symbol& at(std::string_view name) const;

  Importer& importer_;
  const proto::Graph& graph_;
  const proto::Opsets* opsets_;
  const Scope* outer_ = nullptr;
  /// Within a function, its caller's attributes.
  const Attributes* arguments_ = nullptr;
  /// Within a function, what goes before the names of its nodes.
  std::string prefix_;
  int depth_ = 0;
  std::unordered_map<std::string_view, Symbol> symbols_;
  /// The plain forms that have been made of quantised values.
  std::map<std::pair<Value, bool>, Value> plain_;
};

}  // namespace dunnock::onnx
