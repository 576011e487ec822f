#pragma once

// Every pass is a rule that one sweep offers each node, in order. A rule looks back at the nodes
// that made the inputs, emits what should stand in the node's place, and returns the new values.
// Whatever that leaves unused is dropped at once, constants too, so use counts are always exact.

#include <deque>
#include <functional>
#include <utility>
#include <vector>

#include "graph/emitter.hpp"
#include "graph/jumps.hpp"

namespace dunnock::passes {

using ir::kEnd;
using ir::kInfinity;
using ir::Node;
using ir::Term;

/// The values that stand for a node's outputs, or else nothing, which keeps the node.
struct Replacement {
  Replacement() = default;
  /// Value::None keeps the node.
  Replacement(Value value)  // NOLINT(google-explicit-constructor)
      : found(value != Value::None), values(found ? 1 : 0, value) {}
  // NOLINTNEXTLINE(google-explicit-constructor)
  Replacement(Term term) : Replacement(static_cast<Value>(term)) {}
  Replacement(std::vector<Value> all)  // NOLINT(google-explicit-constructor)
      : found(true), values(std::move(all)) {}

  explicit operator bool() const { return found; }

  bool found = false;
  std::vector<Value> values{};
};

class Rewriter;

/// If it keeps the node, or emits one that isn't valid, all that it emitted is forgotten.
using Rule = std::function<Replacement(Rewriter&, const Node&)>;

/// A rule's view of the graph so far, and its way to add to it.
class Rewriter : public ir::Emitter {
 public:
  /// One sweep, in linear time. `tidy` is offered the nodes that `rule` keeps or emits, and those
  /// that it emits itself, so it must always make progress. Rules see only valid nodes: this throws
  /// if what they have shown of a node's inputs makes it invalid.
  static void sweep(ir::Graph& graph, const Limits& limits, ir::JumpsBeyond beyond,
                    const Rule& rule, const Rule& tidy);

  /// Null for an input, a constant, a dropped value, and one that the present rule has made.
  [[nodiscard]] const Node* producer(Value value) const;
  /// How many inputs of nodes, and outputs of the graph, it is.
  [[nodiscard]] int64_t uses(Value value) const;
  /// Whether a jump depends on the node's first result, which no rule may then round otherwise.
  [[nodiscard]] bool feeds_jump(const Node& node) const;
  /// Null unless it is a constant. Emitting invalidates it.
  [[nodiscard]] const Tensor* tensor(Value value) const { return graph().constant(value); }

  /// A node like `node`, with its results' quantisation, on other inputs.
  std::vector<Value> add_like(const Node& node, const Operator& op,
                              const std::vector<Value>& inputs);
  /// `node` again, with `x` as its first input.
  Value add_on(const Node& node, Value x);

 private:
  struct Record {
    int producer = ir::kNoNode;
    int64_t uses = 0;
    Value replacement = Value::None;
    /// Whether more is known of it than its readers were checked against.
    bool is_news = false;
    bool feeds_jump = false;
  };

  Rewriter(ir::Graph& graph, const Limits& limits, const Rule& tidy);

  /// The node stays where it is until the sweep ends, and is emptied unless it is kept.
  void visit(Node& node, const Rule& rule, bool is_new);
  void infer_again(const Node& node);
  bool apply(const Rule& rule, const Node& node);
  void count_uses(const std::vector<Value>& values);
  void resolve(std::vector<Value>& values) const;
  [[nodiscard]] bool is_dead(const Node& node) const;
  /// Takes one use from each value, and gives the nodes that this drops, in the graph's order.
  std::vector<int> release(std::vector<Value> values);
  [[nodiscard]] std::string merged_name(const std::vector<int>& dropped, const Node& node) const;

  const Rule& tidy_;
  std::vector<Record> records_;
  /// In order. Each is among the graph's old nodes or in `added_`.
  std::vector<Node*> kept_;
  std::deque<Node> added_;
  std::vector<bool> dropped_;
};

}  // namespace dunnock::passes
