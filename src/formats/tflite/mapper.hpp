#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "formats/tflite/view.hpp"
#include "graph/emitter.hpp"
#include "graph/module.hpp"

namespace dunnock::tflite {

using Values = std::vector<Value>;

/// The graph for one subgraph and all that it calls. Its ports have the tensors' names, and the
/// aliases of `signature`. Of the options, it uses `input_shapes`, `limits` and `custom_operators`.
ir::Module map_model(const ModelView& model, const SignatureEntry& signature,
                     const Options& options);

/// Shapes for resource variables, by name, that are wider than those of their first values.
using VariableShapes = std::map<std::string, Shape>;

/// Lowers subgraphs into one module, and keeps what their nodes share.
class Mapper {
 public:
  Mapper(const ModelView& model, ir::Module& module, const Options& options,
         VariableShapes& shapes);

  [[nodiscard]] ir::Emitter& emitter() { return emit_; }
  [[nodiscard]] std::vector<ir::Variable>& variables() { return module_.variables; }
  [[nodiscard]] const SubgraphView& subgraph(int index) const;
  /// Whether the nodes being emitted lie outside every subgraph but the first.
  [[nodiscard]] bool at_top_level() const { return callers_.size() == 1; }

  /// Emits a subgraph's nodes in place, and gives its outputs.
  Values call(int index, const Values& arguments);

  /// Adds a variable, under a name that no other has.
  int add_variable(const std::string& name, const TensorInfo& info, std::optional<Tensor> initial);
  Value read(int variable);
  /// Stores the value's bytes, whatever its quantisation.
  void write(int variable, Value value);

  /// For each subgraph that is to run once: the variable that says whether it has, or kAbsent if it
  /// ran during the import.
  [[nodiscard]] std::map<int, int>& once_flags() { return once_flags_; }
  /// The variable that holds a variable tensor.
  int state_of(const TensorEntry& tensor);
  /// A constant that stands for the resource variable of this name.
  Value handle(const std::string& name);
  /// The variable behind a handle, which `info` describes if this is its first use.
  int resource(Value handle, const TensorInfo& info);
  /// Writes the variable behind a handle, which may change its shape.
  void assign(Value handle, Value value);
  /// Whether a resource variable took a shape that earlier reads of it didn't allow for. If so, the
  /// module is of no use, and the model has to be mapped again with the same VariableShapes.
  [[nodiscard]] bool is_stale() const { return stale_; }

 private:
  struct Resource {
    std::string name{};
    int variable = kAbsent;
  };

  [[nodiscard]] bool is_refusal(const Error& error) const {
    return error.kind() == ErrorKind::Unsupported || model_.tolerates_faults;
  }
  Value value_of(const SubgraphView& graph, const Values& known, int index);
  void count_bytes(const TensorEntry& tensor);
  Value constant_of(const TensorEntry& tensor);
  /// Input 1 of a FULLY_CONNECTED or an EMBEDDING_LOOKUP on floats, if it can stay packed.
  std::optional<ir::PackedWeights> packed_weights(const SubgraphView& graph, const Values& known,
                                                  const NodeEntry& node);
  Values map_node(const SubgraphView& graph, const Values& known, const NodeEntry& node);
  /// `custom` is null if the operator isn't registered.
  Values add_custom(const SubgraphView& graph, const Values& known, const NodeEntry& node,
                    const CustomOperator* custom);
  Values refuse(const SubgraphView& graph, const Values& known, const NodeEntry& node,
                const std::string& reason);

  const ModelView& model_;
  ir::Module& module_;
  const Options& options_;
  ir::Emitter emit_;
  VariableShapes& shapes_;
  std::vector<int> callers_;
  std::map<const TensorEntry*, Value> constants_;
  std::map<const TensorEntry*, ir::PackedWeights> packed_;
  std::map<const TensorEntry*, int> states_;
  std::map<std::string, Value> handles_;
  std::map<Value, Resource> resources_;
  std::map<std::string, int> name_counts_;
  std::map<int, int> once_flags_;
  int64_t work_ = 0;
  int64_t bytes_ = 0;
  bool stale_ = false;
};

/// Throws if there is no such tensor.
const TensorEntry& tensor_at(const SubgraphView& graph, int index);

}  // namespace dunnock::tflite
