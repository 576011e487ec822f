#pragma once

#include <unordered_map>

#include "graph/term.hpp"

namespace dunnock::onnx {

/// Follows the second axis of tensors, which counts a transformer's tokens, back through the nodes
/// that are sure to keep its size. Layers that read that size from one tensor work out positions in
/// equal nodes, which a pass then merges.
class TokenAxes {
 public:
  /// The earliest tensor that is known to have as many tokens as `x`.
  ir::Term origin(ir::Term x);
  /// The number of tokens in `x`, as int64[1].
  ir::Term count(ir::Term x) { return origin(x).dimension(1); }
  bool are_equal(ir::Term x, ir::Term y) { return Value{origin(x)} == Value{origin(y)}; }
  /// Gives `result`, which the caller has just made with as many tokens as `source`.
  ir::Term kept(ir::Term result, ir::Term source);

 private:
  /// A second axis that is `factor` times as long as that of `tensor`. Exporters fold heads into it
  /// around a normalisation.
  struct Source {
    Value tensor = Value::None;
    int64_t factor = 1;

    bool operator==(const Source&) const = default;
  };

  [[nodiscard]] Source source_of(Value value) const;
  /// These give no tensor where the size may be any other.
  [[nodiscard]] Source follow(const ir::Graph& graph, const ir::Node& node) const;
  [[nodiscard]] Source follow_broadcast(const ir::Graph& graph, const ir::Node& node) const;
  [[nodiscard]] Source follow_reshape(const ir::Graph& graph, const ir::Node& node) const;

  std::unordered_map<Value, Source> sources_;
};

}  // namespace dunnock::onnx
