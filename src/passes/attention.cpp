// A product of any rank is seen as one of [batch, heads, rows, columns], and becomes an Attention
// between transposes, which mostly cancel the model's own.

#include "passes/attention.hpp"

#include <algorithm>

#include "core/elements.hpp"
#include "ops/attention.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

/// How the leading axes of the operands make up a batch and heads.
struct HeadLayout {
  /// [batch, heads] for the queries, the keys and the values.
  std::array<SizeList, 3> operands{};
  /// Those of the scores.
  Size batch{};
  Size heads{};
};

/// An operand of a MatMul.
Heads heads_in(const Rewriter& graph, Value x, bool is_transposed) {
  Heads heads{x, ir::integers_from(0, graph.rank(x))};
  if (is_transposed) std::swap(heads.order.back(), heads.order.end()[-2]);
  return heads;
}

std::array<Heads, 3> operands_in(const Rewriter& graph, const Scores& scores) {
  const op::MatMul& product = *scores.product->as<op::MatMul>();
  return {heads_in(graph, scores.product->inputs[0], product.transpose_left),
          heads_in(graph, scores.product->inputs[1], !product.transpose_right),
          heads_in(graph, scores.values, scores.transposes_values)};
}

/// The [batch, heads] that queries of rank 3 had before those two were merged.
std::optional<SizeList> merged_axes(const Rewriter& graph, Sizes& sizes, Value queries,
                                    Size count) {
  if (const auto scaled = affine_step(graph, graph.producer(queries))) queries = scaled->x;
  if (permutation_of(graph.graph(), graph.producer(queries)) == Permutation{1, 0, 2}) {
    return SizeList{1, count};
  }
  for (const Value source : sizes.viewed(queries)) {
    const SizeList& all = sizes.of(source);
    if (all.size() == 4 && sizes.multiply(all[0], all[1]) == count) return SizeList{all[0], all[1]};
  }
  return std::nullopt;
}

/// Nothing if the operands broadcast against each other in a way that grouped heads can't.
std::optional<HeadLayout> head_layout(const Rewriter& graph, Sizes& sizes, const Scores& scores) {
  const std::array<Heads, 3> operands = operands_in(graph, scores);
  const size_t rank = scores.sizes.size();
  std::array<SizeList, 3> leading;
  for (size_t i = 0; i < leading.size(); ++i) {
    leading.at(i) = padded_to(sizes.of(operands.at(i).x), rank);
    if (leading.at(i).size() != rank) return std::nullopt;
    leading.at(i).resize(rank - 2);
    if (rank == 2) leading.at(i) = {1};
  }
  const auto& [queries, keys, values] = leading;
  if (rank == 3 && keys == queries && values == queries) {
    if (const auto axes = merged_axes(graph, sizes, operands[0].x, queries[0])) {
      return HeadLayout{{*axes, *axes, *axes}, (*axes)[0], (*axes)[1]};
    }
  }
  // Only the last axes of the heads may share their keys.
  bool is_shared = false;
  const bool may_stretch = rank == 4 && queries[1] != 1;
  for (size_t axis = 1; axis < queries.size(); ++axis) {
    is_shared |= !may_stretch && keys[axis] != queries[axis];
    if (keys[axis] != values[axis] || (is_shared && keys[axis] != 1)) return std::nullopt;
  }
  HeadLayout layout;
  for (size_t i = 0; i < leading.size(); ++i) {
    layout.operands.at(i) = {leading.at(i)[0], sizes.product(std::span(leading.at(i)).subspan(1))};
  }
  layout.batch = rank == 2 ? 1 : scores.sizes[0];
  layout.heads = rank == 4 ? scores.sizes[1] : layout.operands[0][1];
  return layout;
}

/// Gives it rank 4, with these leading sizes.
void regroup(Rewriter& graph, Sizes& sizes, Heads& heads, const SizeList& leading) {
  SizeList own = reordered(sizes.of(heads.x), heads.order);
  const auto rank = std::ssize(own);
  const SizeList padded = padded_to(own, 4);
  if (rank <= 4 && SizeList(padded.begin(), padded.begin() + 2) == leading) {
    heads.x = graph.term(heads.x).unsqueeze(ir::integers_from(0, 4 - rank));
    for (int64_t& axis : heads.order) axis += 4 - rank;
    for (int64_t axis = 4 - rank; axis-- > 0;) heads.order.insert(heads.order.begin(), axis);
    return;
  }
  const bool swaps = heads.order.back() == rank - 2 && heads.order.end()[-2] == rank - 1 &&
                     std::is_sorted(heads.order.begin(), heads.order.end() - 2);
  if (swaps) {
    std::swap(own.back(), own.end()[-2]);
  } else {
    heads.x = graph.term(heads.x).transpose(heads.order);
  }
  heads = {sizes.view(heads.x, {leading[0], leading[1], own.end()[-2], own.back()}),
           swaps ? Permutation{0, 1, 3, 2} : Permutation{0, 1, 2, 3}};
}

bool may_fill_a_row(const Rewriter& graph, const ScoreStep& step) {
  if (step.kind != ScoreStep::Kind::Fill) return false;
  const Tensor* flags = graph.tensor(step.operand);
  if (flags == nullptr) return true;
  const auto all = read_integers(*flags);
  const int64_t length = flags->shape().rank() == 0 ? 1 : flags->shape()[-1];
  for (auto row = all.begin(); row != all.end(); row += length) {
    if (std::count(row, row + length, step.inverted ? 1 : 0) == length) return true;
  }
  return false;
}

/// Where all of a row is filled with one finite number, the query weighs every key alike. So does a
/// query of zeros that sees them all.
void level_blind_rows(Rewriter& graph, AttentionDraft& draft) {
  Value& mask = draft.inputs[ops::attention_input::kMask];
  const Term flags = graph.term(mask).unsqueeze(ir::integers_from(0, 4 - graph.rank(mask)));
  const Term sees = flags.reduce(op::ReduceKind::Max, {3});
  mask = flags | sees.unary(op::UnaryKind::Not);
  const Term queries = graph.term(draft.queries.x);
  draft.queries.x = sees.transpose(inverse(draft.queries.order)).select(queries, queries.scalar(0));
}

Value fuse_attention(Rewriter& graph, Sizes& sizes, Caches& caches, const Scores& scores,
                     const HeadLayout& layout) {
  std::array<Heads, 3> operands = operands_in(graph, scores);
  double scale = 1;
  double cap = 0;
  for (const ScoreStep& step : scores.steps) {
    if (step.kind == ScoreStep::Kind::Cap) cap = 1;
    if (step.kind == ScoreStep::Kind::Scale) {
      scale *= step.number;
      cap *= step.number;
    }
    if (step.kind != ScoreStep::Kind::Weigh) continue;
    const Term rows = graph.term(operands[0].x).transpose(operands[0].order);
    const Term factor = graph.term(step.operand);
    operands[0] = heads_in(graph, step.inverted ? rows / factor : rows * factor, false);
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    peel(graph, sizes, operands.at(i), i < 2 ? &scale : nullptr);
    regroup(graph, sizes, operands.at(i), layout.operands.at(i));
  }
  Heads& queries = operands[0];
  queries.x = stretched(sizes, graph.term(queries.x), queries.order[1], layout.heads);
  AttentionDraft draft{.op = {.scale = static_cast<float>(scale),
                              .cap = static_cast<float>(cap),
                              .zero_if_blind = scores.zero_if_blind},
                       .queries = operands[0],
                       .keys = operands[1],
                       .values = operands[2],
                       .inputs = std::vector(ops::attention_input::kMask, Value::None),
                       .broadcasts = true};
  draft.inputs.push_back(combined_mask(graph, sizes, scores, layout.batch, layout.heads));
  const auto may_blind = [&](const ScoreStep& step) { return may_fill_a_row(graph, step); };
  if (scores.fills_slightly && std::ranges::any_of(scores.steps, may_blind)) {
    level_blind_rows(graph, draft);
  }

  Term result = write_attention(graph, sizes, caches, draft).transpose(swap_of_heads());
  const size_t rank = scores.sizes.size();
  if (rank == 2) {
    result = result.squeeze({0, 1});
  } else if (rank == 3 && (layout.heads == 1 || layout.batch == 1)) {
    result = result.squeeze({layout.heads == 1 ? 1 : 0});
  } else if (rank != 4) {
    const SizeList found = sizes.of(result);
    SizeList wanted = scores.sizes;
    if (rank > 4) wanted[0] = found[0];
    wanted.back() = found.back();
    result = sizes.view(result, wanted);
  }
  return scores.transposes_result ? result.move_axis(-1, -2) : result;
}

/// One that an importer has made. With a past or packed heads, it has taken in all that it can.
Value redraft_attention(Rewriter& graph, Sizes& sizes, Caches& caches, const Node& node) {
  using namespace ops::attention_input;
  op::Attention op = *node.as<op::Attention>();
  const auto is_ranked = [&](Value x) { return x == Value::None || graph.shape(x).has_rank(); };
  if (node.outputs.size() != 1 || op.packed_key_heads > 0 ||
      !std::ranges::all_of(node.inputs, is_ranked)) {
    return Value::None;
  }
  const int64_t size = graph.shape(node.inputs[kQueries])[3];
  if (op.scale == 0 && size == kDynamic) return Value::None;
  op.scale = ops::score_scale(op, size);
  const Permutation order = op.keys_by_head ? Permutation{0, 1, 2, 3} : swap_of_heads();
  return write_attention(graph, sizes, caches,
                         {op,
                          {node.inputs[kQueries], swap_of_heads()},
                          {node.inputs[kKeys], order},
                          {node.inputs[kValues], order},
                          node.inputs});
}

}  // namespace

bool may_have_attention(const ir::Graph& graph) {
  bool has_softmax = false;
  bool has_product = false;
  for (const Node& node : graph.nodes) {
    if (node.as<op::Attention>() != nullptr) return true;
    // Exp is for a softmax that is still in pieces.
    has_softmax |= node.as<op::Softmax>() != nullptr || is(&node, op::UnaryKind::Exp);
    has_product |= node.as<op::MatMul>() != nullptr;
  }
  return has_softmax && has_product;
}

SizedRule recognize_attention(Caches& caches) {
  return [&caches](Rewriter& graph, Sizes& sizes, const Node& node) -> Replacement {
    if (node.as<op::Attention>() != nullptr) return redraft_attention(graph, sizes, caches, node);
    const auto scores = find_scores(graph, sizes, node);
    if (!scores || !scores->fault.empty()) return {};
    const auto layout = head_layout(graph, sizes, *scores);
    return layout ? fuse_attention(graph, sizes, caches, *scores, *layout) : Value::None;
  };
}

std::optional<std::string> attention_fault(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const auto scores = find_scores(graph, sizes, node);
  if (!scores) return std::nullopt;
  if (!scores->fault.empty()) return scores->fault;
  return head_layout(graph, sizes, *scores)
             ? std::string(kUnwanted)
             : "its keys and values may not have the queries' heads, or share them in groups";
}

}  // namespace dunnock::passes
