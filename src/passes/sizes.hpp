#pragma once

// Follows dynamic sizes through a graph, and through the short lists in which it computes shapes.
// What it says holds in every run that doesn't fail. The names that a file gives its dimensions are
// not trusted.

#include <functional>
#include <unordered_map>

#include "passes/rewriter.hpp"
#include "passes/size.hpp"

namespace dunnock::passes {

/// For one sweep. It looks only as far back as it is asked to, and at each node once.
class Sizes : public SizeArithmetic {
 public:
  explicit Sizes(Rewriter& graph);

  /// The node that makes the value, even if the present rule has emitted it. Emitting invalidates
  /// it.
  [[nodiscard]] const Node* maker(Value value) const;
  [[nodiscard]] bool is_input(Value value) const;

  /// Its dimensions, each of which is known. Empty if its rank isn't.
  const SizeList& of(Value value) { return facts(value).dimensions; }
  /// Empty unless it is a short list or a scalar, of integers or bools.
  const SizeList& entries(Value value) { return facts(value).entries; }
  /// Lets those two be asked about the results of the node that a rule is offered.
  void follow(const Node& node);

  /// Emits an int64 vector of these. Throws if one follows from a tensor that has been dropped.
  Term list(const SizeList& sizes);
  /// A view of `x`, or of what that is a view of, with sizes that hold as many elements.
  Term view(Value x, const SizeList& sizes);
  /// The same without shape arithmetic, or else Value::None.
  Value plain_view(Value x, const SizeList& sizes);
  /// The value, and then each that it is a view of, as far as a few.
  [[nodiscard]] std::vector<Value> viewed(Value x) const;

 private:
  struct Facts {
    SizeList dimensions{};
    SizeList entries{};
  };
  /// Where a symbol can be read.
  struct Origin {
    Value tensor = Value::None;
    int axis = 0;
    /// Whether the model itself reads that shape, so that no fusion is lost by another reader.
    bool is_read = false;
  };

  const Facts& facts(Value value);
  void record(Value value, const Node* node);
  void offer_origins(Value tensor, bool is_read);
  [[nodiscard]] bool exists(const Origin& origin) const;
  /// These two emit an int64[1]. With `may_expand`, a broadcast is computed from its operands.
  Term symbol_term(int symbol, bool may_expand);
  Term size_term(Size size, bool may_expand);

  Rewriter& graph_;
  std::vector<bool> is_input_;
  std::unordered_map<Value, Facts> facts_;
  std::unordered_map<int, Origin> origins_;
};

/// Whether Sizes follows its entries.
bool is_short_list(const TensorInfo& info);

/// What the node's definition says of an output, given what `sizes` has on its inputs. Each gives
/// an empty list for a node that it doesn't know.
SizeList dimensions_after(const Rewriter& graph, Sizes& sizes, const Node& node);
SizeList entries_after(const Rewriter& graph, Sizes& sizes, const Node& node);

/// What a Slice takes of one axis.
struct SizedSpan {
  Size start = 0;
  Size end = kEnd;
  Size step = 1;
};

/// One for each axis of a Slice's input, if it is known which it cuts.
std::optional<std::vector<SizedSpan>> sized_spans_of(const Rewriter& graph, Sizes& sizes,
                                                     const Node& node);
bool takes_all(Sizes& sizes, const SizedSpan& span, Size size);

/// The sizes in a permutation's order.
SizeList reordered(const SizeList& sizes, const std::vector<int64_t>& permutation);
/// With leading sizes of 1, as broadcasting sees them.
SizeList padded_to(SizeList sizes, size_t rank);

using SizedRule = std::function<Replacement(Rewriter&, Sizes&, const Node&)>;

/// A rule for one sweep, that tries these in order. They share their Sizes.
Rule with_sizes(std::vector<SizedRule> rules);

}  // namespace dunnock::passes
