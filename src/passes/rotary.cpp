// Rotary embedding is written in two ways, with a and b as the first and second elements of pairs:
//
//   x * cosines + join(-b, a) * sines
//   join(a * cosines - b * sines, b * cosines + a * sines)
//
// The pairs are either x's halves or its neighbours. A part that isn't rotated is joined on after.

#include <algorithm>

#include "passes/attention.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

/// A run of the last axis of `whole`, or of its last two if the last has the two of a pair.
struct Rotated {
  Value whole = Value::None;
  int64_t start = 0;
  int64_t count = 0;
  bool has_axis_of_pairs = false;
};

struct Rotation {
  Rotated x{};
  bool interleaved = false;
  /// One tensor for all of x, or else one for each element of a pair.
  std::vector<Value> cosines{};
  std::vector<Value> sines{};
  /// Whether the tables and the result still have the axis of pairs.
  bool is_stacked = false;
};

/// Looks past views that only add or remove a last axis of size 1.
Value before_unit_axis(Sizes& sizes, Value value) {
  const auto trimmed = [&](Value x) {
    SizeList all = sizes.of(x);
    if (all.size() == 5 && all.back() == 1) all.pop_back();
    return all;
  };
  Value found = value;
  for (const Value source : sizes.viewed(value)) {
    if (trimmed(source) == trimmed(value)) found = source;
  }
  return found;
}

/// What a and b are the pairs of.
std::optional<Rotated> paired(const Rewriter& graph, Sizes& sizes, Value a, Value b,
                              bool interleaved) {
  const auto first = piece_of(graph, before_unit_axis(sizes, a));
  const auto second = piece_of(graph, before_unit_axis(sizes, b));
  if (!first || !second) return std::nullopt;
  const Shape shape = graph.shape(first->whole);
  Piece next = *first;
  next.start += interleaved ? 1 : first->count;
  if (first->axis != shape.rank() - 1 || next != *second) return std::nullopt;
  if (shape.rank() == 5 && interleaved && shape[4] == 2 && shape[3] != kDynamic) {
    return Rotated{first->whole, 0, 2 * shape[3], true};
  }
  if (shape.rank() != 4 || first->step != (interleaved ? 2 : 1)) return std::nullopt;
  return Rotated{first->whole, first->start, 2 * first->count};
}

/// The sizes of all that x is a run of, with rank 4.
SizeList whole_sizes(Sizes& sizes, const Rotated& x) {
  SizeList all = sizes.of(x.whole);
  all.resize(4);
  if (x.has_axis_of_pairs) all[3] = x.count;
  return all;
}

bool is_rotated(const Rewriter& graph, Sizes& sizes, Value value, const Rotated& x) {
  if (x.has_axis_of_pairs) {
    return sizes.of(value) == whole_sizes(sizes, x) &&
           sizes.viewed(value).back() == sizes.viewed(x.whole).back();
  }
  if (value == x.whole) return x.count == graph.shape(value)[3];
  return piece_of(graph, value) == Piece{x.whole, 3, x.start, 1, x.count};
}

/// A Concatenate of two tensors along their last axis.
bool joins_two(const Rewriter& graph, const Node* node) {
  const auto* concatenate = node == nullptr ? nullptr : node->as<op::Concatenate>();
  if (concatenate == nullptr || node->inputs.size() != 2) return false;
  const int rank = graph.shape(node->outputs[0]).rank();
  return (rank == 4 || rank == 5) && (concatenate->axis == -1 || concatenate->axis == rank - 1);
}

/// x * cosines + join(-b, a) * sines
std::optional<Rotation> find_sum(const Rewriter& graph, Sizes& sizes, const Node& node) {
  for (const auto& [left, right] : either_order(node)) {
    const Node* plain = graph.producer(left);
    const Node* turned = graph.producer(right);
    if (!is(plain, op::BinaryKind::Multiply) || !is(turned, op::BinaryKind::Multiply)) break;
    for (const auto& [joined, sines] : either_order(*turned)) {
      const Node* join = graph.producer(sizes.viewed(joined).back());
      if (!joins_two(graph, join)) continue;
      const bool interleaved = graph.shape(join->outputs[0]).rank() == 5;
      const auto minus =
          affine_step(graph, graph.producer(before_unit_axis(sizes, join->inputs[0])));
      if (!minus || minus->scale != -1 || minus->offset != 0) continue;
      const auto x = paired(graph, sizes, join->inputs[1], minus->x, interleaved);
      if (!x || (interleaved && graph.shape(join->outputs[0])[4] != 2)) continue;
      for (const auto& [own, cosines] : either_order(*plain)) {
        if (is_rotated(graph, sizes, own, *x) && sizes.of(own) == sizes.of(joined)) {
          return Rotation{*x, interleaved, {cosines}, {sines}};
        }
      }
    }
  }
  return std::nullopt;
}

/// The other operand, if the value is a product with `x`.
Value factor_beside(const Rewriter& graph, Sizes& sizes, Value product, Value x) {
  const Node* node = graph.producer(before_unit_axis(sizes, product));
  if (!is(node, op::BinaryKind::Multiply)) return Value::None;
  for (const auto& [own, other] : either_order(*node)) {
    if (before_unit_axis(sizes, own) == before_unit_axis(sizes, x)) return other;
  }
  return Value::None;
}

/// join(a * cosines - b * sines, b * cosines + a * sines)
std::optional<Rotation> find_join(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const bool interleaved = graph.shape(node.outputs[0]).rank() == 5;
  if (interleaved && graph.shape(node.outputs[0])[4] != 2) return std::nullopt;
  const Node* first = graph.producer(before_unit_axis(sizes, node.inputs[0]));
  const Node* second = graph.producer(before_unit_axis(sizes, node.inputs[1]));
  if (!is(first, op::BinaryKind::Subtract) || !is(second, op::BinaryKind::Add)) return std::nullopt;
  for (const Node* sum : {first, second}) {
    if (graph.shape(sum->inputs[0]).rank() != graph.shape(sum->inputs[1]).rank())
      return std::nullopt;
  }
  const Node* with_a = graph.producer(before_unit_axis(sizes, first->inputs[0]));
  const Node* with_b = graph.producer(before_unit_axis(sizes, first->inputs[1]));
  if (!is(with_a, op::BinaryKind::Multiply) || !is(with_b, op::BinaryKind::Multiply)) {
    return std::nullopt;
  }
  for (const auto& [a, cosines] : either_order(*with_a)) {
    for (const auto& [b, sines] : either_order(*with_b)) {
      const auto x = paired(graph, sizes, a, b, interleaved);
      if (!x) continue;
      for (const auto& [of_b, of_a] : either_order(*second)) {
        const Rotation found{*x,
                             interleaved,
                             {cosines, factor_beside(graph, sizes, of_b, b)},
                             {sines, factor_beside(graph, sizes, of_a, a)},
                             interleaved};
        // A table's axes are known by their distance from the last, so all must count alike.
        const auto has_rank_4 = [&](Value product) {
          return graph.shape(before_unit_axis(sizes, product)).rank() == 4;
        };
        if (found.cosines[1] != Value::None && found.sines[1] != Value::None &&
            std::ranges::all_of(first->inputs, has_rank_4) &&
            std::ranges::all_of(second->inputs, has_rank_4)) {
          return found;
        }
      }
    }
  }
  return std::nullopt;
}

std::optional<Rotation> find_rotation(const Rewriter& graph, Sizes& sizes, const Node& node) {
  if (node.outputs.size() != 1 || !is_float32(graph, node.outputs[0])) return std::nullopt;
  if (is(&node, op::BinaryKind::Add)) return find_sum(graph, sizes, node);
  return joins_two(graph, &node) ? find_join(graph, sizes, node) : std::nullopt;
}

/// The axis of heads, along which the tables are the same. 0 if there is none.
int axis_of_heads(const Rewriter& graph, Sizes& sizes, const Rotation& rotation) {
  const SizeList x = whole_sizes(sizes, rotation.x);
  const SizeList first = padded_to(sizes.of(rotation.cosines[0]), 4);
  for (const std::vector<Value>* tables : {&rotation.cosines, &rotation.sines}) {
    for (const Value table : *tables) {
      const SizeList own = padded_to(sizes.of(table), 4);
      const auto suits = [](Size size, Size other) { return size == 1 || other != 1; };
      if (!graph.shape(table).has_rank() || !std::ranges::equal(own, x, suits) ||
          own[3] != rotation.x.count / std::ssize(*tables)) {
        return 0;
      }
      // Rotary checks that sizes which aren't known are the same.
      for (size_t axis = 0; axis < 3; ++axis) {
        if ((own[axis] == 1) != (first[axis] == 1)) return 0;
      }
    }
  }
  if (first[1] == 1 && first[2] == 1) return x[2] == 1 ? 1 : 2;
  if (first[1] == 1) return 1;
  return first[2] == 1 ? 2 : 0;
}

/// As Rotary takes it.
Term rotary_table(Rewriter& graph, Sizes& sizes, const Rotation& rotation,
                  const std::vector<Value>& parts, int heads) {
  const Size tokens = whole_sizes(sizes, rotation.x)[3 - heads];
  std::vector<Term> tables;
  for (const Value part : parts) {
    SizeList own = padded_to(sizes.of(part), 4);
    own.erase(own.begin() + heads);
    const Term table = graph.term(sizes.plain_view(part, own));
    tables.push_back(table ? table
                           : graph.term(part)
                                 .unsqueeze(ir::integers_from(0, 4 - graph.rank(part)))
                                 .squeeze({heads}));
  }
  Term table = tables[0];
  if (tables.size() == 2) {
    table = rotation.interleaved ? stack(tables, 3).reshape({0, 0, rotation.x.count})
                                 : concatenate(tables, 2);
  }
  return sizes.fits(tokens, sizes.of(table)[1]) ? table
                                                : table.broadcast_to(sizes.list({1, tokens, 1}));
}

Term run_of(Rewriter& graph, Value whole, int64_t start, int64_t count) {
  const Term all = graph.term(whole);
  return count == all.size(3) ? all : all.slice(3, start, start + count);
}

Value fuse_rotation(Rewriter& graph, Sizes& sizes, const Rotation& rotation) {
  const int heads = axis_of_heads(graph, sizes, rotation);
  if (heads == 0) return Value::None;
  const Permutation order = heads == 1 ? swap_of_heads() : Permutation{0, 1, 2, 3};
  const Term whole = sizes.view(rotation.x.whole, whole_sizes(sizes, rotation.x));
  const Term result = run_of(graph, whole, rotation.x.start, rotation.x.count)
                          .transpose(order)
                          .apply(op::Rotary{rotation.interleaved},
                                 {rotary_table(graph, sizes, rotation, rotation.cosines, heads),
                                  rotary_table(graph, sizes, rotation, rotation.sines, heads)})
                          .transpose(order);
  return rotation.is_stacked ? result.reshape({0, 0, 0, rotation.x.count / 2, 2}) : result;
}

/// join(Rotary(the start of x), the rest of x)
Value take_in_rest(Rewriter& graph, const Node& node) {
  Value turned = node.inputs[0];
  const bool by_head = permutation_of(graph.graph(), graph.producer(turned)) == swap_of_heads();
  if (by_head) turned = graph.producer(turned)->inputs[0];
  const Node* rotary = made_only_by<op::Rotary>(graph, turned);
  if (rotary == nullptr) return Value::None;
  Value x = rotary->inputs[0];
  if (by_head) {
    if (permutation_of(graph.graph(), graph.producer(x)) != swap_of_heads()) return Value::None;
    x = graph.producer(x)->inputs[0];
  }
  const auto start = piece_of(graph, x);
  const auto rest = piece_of(graph, node.inputs[1]);
  if (!start || !rest || start->axis != 3 || start->step != 1 ||
      graph.shape(start->whole).rank() != 4 ||
      *rest != Piece{start->whole, 3, start->start + start->count, 1, rest->count}) {
    return Value::None;
  }
  const Permutation order = by_head ? swap_of_heads() : Permutation{0, 1, 2, 3};
  const Term all = run_of(graph, start->whole, start->start, start->count + rest->count);
  return graph.term(graph.add_on(*rotary, all.transpose(order))).transpose(order);
}

}  // namespace

Replacement recognize_rotary(Rewriter& graph, Sizes& sizes, const Node& node) {
  if (const auto rotation = find_rotation(graph, sizes, node)) {
    return graph.feeds_jump(node) ? Value::None : fuse_rotation(graph, sizes, *rotation);
  }
  return joins_two(graph, &node) ? take_in_rest(graph, node) : Value::None;
}

std::optional<std::string> rotary_fault(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const auto rotation = find_rotation(graph, sizes, node);
  if (!rotation) return std::nullopt;
  if (axis_of_heads(graph, sizes, *rotation) == 0) {
    return "its tables aren't one row for each token, and the same for every head";
  }
  return std::string(graph.feeds_jump(node) ? kFeedsJump : kUnwanted);
}

}  // namespace dunnock::passes
