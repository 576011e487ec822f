#include <algorithm>

#include "passes/attention.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

// The most nodes of a mask that are looked at.
constexpr int kMostMaskNodes = 32;

/// The step's operand, for scores whose sizes before the keys are `wanted`: [batch, heads, tokens].
Term regrouped_mask(Rewriter& graph, Sizes& sizes, const ScoreStep& step, const SizeList& wanted) {
  const SizeList& seen = step.leading;
  Term mask = graph.term(step.operand);
  if (seen == wanted) return mask;
  const SizeList own = padded_to(sizes.of(mask), seen.size() + 1);
  SizeList filled(own.size(), 1);
  SizeList result{1, 1, 1, own.back()};
  // From the last on, each wanted axis is a run of those that the step sees. Where there is no such
  // run, all that are left on both sides go together.
  int64_t end = std::ssize(seen);
  for (int64_t axis = 2; axis >= 0;) {
    int64_t first = end;
    while (first >= 0 &&
           sizes.product({seen.begin() + first, seen.begin() + end}) != wanted[axis]) {
      --first;
    }
    const int64_t lowest = first < 0 ? 0 : axis;
    if (lowest == 0) first = 0;
    const auto is_unit = [](Size size) { return size == 1; };
    if (end - first == 1 && lowest == axis) {
      result[axis] = own[first];
    } else if (!std::all_of(own.begin() + first, own.begin() + end, is_unit)) {
      std::copy(seen.begin() + first, seen.begin() + end, filled.begin() + first);
      std::copy(wanted.begin() + lowest, wanted.begin() + axis + 1, result.begin() + lowest);
    }
    end = first;
    axis = lowest - 1;
  }
  if (filled != SizeList(own.size(), 1)) mask = mask.broadcast_to(sizes.list(filled));
  return sizes.view(mask, result);
}

class MaskSimplifier {
 public:
  MaskSimplifier(Rewriter& graph, Sizes& sizes, const MaskedSizes& masked)
      : graph_(graph), sizes_(sizes), masked_(masked) {}

  Value plain(Value mask) {
    const Node* maker = --budget_ < 0 ? nullptr : sizes_.maker(mask);
    if (maker == nullptr || has_per_axis_operand(graph_, *maker)) return mask;
    if (is_needless_broadcast(*maker) || is_needless_slice(*maker)) return plain(maker->inputs[0]);
    if (!is_elementwise(maker)) return mask;
    const Node node = *maker;
    std::vector<Value> inputs = node.inputs;
    for (Value& input : inputs) input = plain(input);
    return inputs == node.inputs ? mask : graph_.add_like(node, node.op, inputs).front();
  }

 private:
  /// To stretch the scores along the keys would fail the model's own run.
  bool is_needless_broadcast(const Node& node) {
    if (node.as<op::Broadcast>() == nullptr) return false;
    const SizeList& target = sizes_.entries(node.inputs[1]);
    if (target.empty() || target.size() > 4) return false;
    const SizeList all = padded_to(target, 4);
    const auto fits = [&](Size size, Size scores) { return sizes_.fits(size, scores); };
    return std::equal(all.begin(), all.end() - 1, masked_.scores.begin(), fits);
  }

  /// Each layer cuts the mask to its own keys. If the mask was made as long as the first cache with
  /// the new keys, that does nothing unless the caches' lengths differ, which Attention refuses.
  bool is_needless_slice(const Node& node) {
    if (node.as<op::Slice>() == nullptr) return false;
    const auto spans = sized_spans_of(graph_, sizes_, node);
    const SizeList& whole = sizes_.of(node.inputs[0]);
    if (!spans) return false;
    for (size_t axis = 0; axis + 1 < whole.size(); ++axis) {
      if (!takes_all(sizes_, (*spans)[axis], whole[axis])) return false;
    }
    const SizedSpan& keys = spans->back();
    return keys.start == 0 && keys.step == 1 && keys.end == masked_.scores[3] &&
           masked_.new_keys.is_known() &&
           sizes_.fits(sizes_.subtract(whole.back(), masked_.first_past), masked_.new_keys);
  }

  Rewriter& graph_;
  Sizes& sizes_;
  const MaskedSizes& masked_;
  int budget_ = kMostMaskNodes;
};

/// The condition of a mask that is 0 or -infinity.
Value as_flags(Rewriter& graph, const Sizes& sizes, Value mask) {
  const Node* node = sizes.maker(mask);
  if (node == nullptr || node->as<op::Select>() == nullptr || !is_float32(graph, mask)) return mask;
  const auto if_true = scalar_of(graph, node->inputs[1]);
  const auto if_false = scalar_of(graph, node->inputs[2]);
  if (if_true == 0 && if_false == -kInfinity) return node->inputs[0];
  if (if_true != -kInfinity || if_false != 0) return mask;
  return graph.term(node->inputs[0]).unary(op::UnaryKind::Not);
}

}  // namespace

Value combined_mask(Rewriter& graph, Sizes& sizes, const Scores& scores, Size batch, Size heads) {
  using enum ScoreStep::Kind;
  Term mask = graph.term(Value::None);
  for (const ScoreStep& step : scores.steps) {
    if (step.kind == Scale && mask) mask = mask * step.number;
    if (step.kind == Floor && mask) {
      mask = mask.unary(op::UnaryKind::Clamp, static_cast<float>(step.number), kInfinity);
    }
    if (step.kind != Add && step.kind != Fill) continue;
    const Term operand = regrouped_mask(graph, sizes, step, {batch, heads, scores.sizes.end()[-2]});
    if (step.kind == Add) {
      mask = mask ? mask + operand * step.number : operand * step.number;
    } else if (scores.fills_slightly) {
      return step.inverted ? operand.unary(op::UnaryKind::Not) : operand;
    } else {
      const Term kept = mask ? mask : graph.scalar(DataType::Float32, 0);
      const Term fill = graph.scalar(DataType::Float32, step.number);
      mask = step.inverted ? operand.select(fill, kept) : operand.select(kept, fill);
    }
  }
  return mask;
}

Value plain_mask(Rewriter& graph, Sizes& sizes, Value mask, const MaskedSizes& masked) {
  return as_flags(graph, sizes, MaskSimplifier(graph, sizes, masked).plain(mask));
}

}  // namespace dunnock::passes
