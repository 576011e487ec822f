// Between attention's two products lie a softmax and any few steps, in an order that no one formula
// states. So they are walked, and not matched.

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "passes/attention.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

using ScoreKind = ScoreStep::Kind;

// The most nodes that one search looks at.
constexpr int kMostScoreNodes = 48;
// In float32 this swallows any score below 1e22 that is added to it.
constexpr double kHugeFill = -1e30;
// A key with this score has no weight beside any whose score is above -9,800.
constexpr double kSlightFill = -9984;

/// A node, and its input that holds the scores.
struct ScoreLink {
  const Node* node = nullptr;
  Value scores = Value::None;
};

/// Follows elementwise nodes and views back to a node for which `is_end` holds, and lists them from
/// there on.
const Node* trace_back(const Rewriter& graph, Value value, bool (*is_end)(const Node&),
                       std::vector<ScoreLink>& links, int& budget) {
  const Node* node = graph.producer(value);
  if (node == nullptr || --budget < 0 || !is_float(graph.type(value))) return nullptr;
  if (is_end(*node)) return node;
  if (!is_reshape(node) && !is_elementwise(node)) return nullptr;
  for (const Value input : node->inputs) {
    if (const Node* end = trace_back(graph, input, is_end, links, budget)) {
      links.push_back({node, input});
      return end;
    }
  }
  return nullptr;
}

bool is_plain_softmax(const Node& node) {
  return node.as<op::Softmax>() != nullptr && !node.as<op::Softmax>()->logarithm;
}

bool is_matrix_product(const Node& node) { return node.as<op::MatMul>() != nullptr; }

bool compares(const Node* node, op::CompareKind kind) {
  return node != nullptr && node->as<op::Compare>() && node->as<op::Compare>()->kind == kind;
}

/// The one value that all of a tensor's elements have.
std::optional<double> filling_of(const Rewriter& graph, Value value) {
  if (const Node* broadcast = made_by<op::Broadcast>(graph, value)) value = broadcast->inputs[0];
  const Tensor* tensor = graph.tensor(value);
  if (tensor == nullptr || tensor->type() != DataType::Float32) return std::nullopt;
  const std::span<const float> all = tensor->values<float>();
  if (all.empty() || std::ranges::count(all, all[0]) != std::ssize(all)) return std::nullopt;
  return all[0];
}

class ScoreReader {
 public:
  ScoreReader(const Rewriter& graph, Sizes& sizes, Scores& scores)
      : graph_(graph), sizes_(sizes), scores_(scores) {}

  void read(const std::vector<ScoreLink>& before, const Node& softmax,
            const std::vector<ScoreLink>& after, Value probabilities) {
    scores_.sizes = sizes_.of(scores_.product->outputs[0]);
    if (scores_.sizes.size() < 2) return refuse("the rank of its scores isn't known");
    const SizeList own(scores_.sizes.begin(), scores_.sizes.end() - 1);
    leading_ = own;
    for (const ScoreLink& link : before) {
      if (!read_neutral(link, own)) read_step(link);
    }
    const op::Softmax& op = *softmax.as<op::Softmax>();
    if (op.axis != -1 && op.axis != std::ssize(leading_)) {
      refuse("its Softmax isn't over the keys");
    }
    if (op.beta != 1) scale_by(op.beta);
    for (const ScoreLink& link : after) {
      if (!read_neutral(link, own) && !read_guard(link, softmax.inputs[0])) {
        refuse(text("its probabilities go through {}", ops::name_of(link.node->op)));
      }
    }
    if (leading_ != own) refuse("its probabilities are grouped otherwise than its scores");
    if (weakest_fill_ > kHugeFill) {
      scores_.fills_slightly = true;
      if (weakest_fill_ > kSlightFill || masks_ > 1) {
        refuse(text("it fills scores with {}, which may not hide them", weakest_fill_));
      }
    }
    // Without a mask, only a query that has no keys is blind, and its sum is empty.
    scores_.zero_if_blind |= masks_ == 0;

    for (const ScoreLink& link : before) require_unshared(link.scores, "scores");
    require_unshared(softmax.inputs[0], "scores");
    for (const ScoreLink& link : after) require_unshared(link.scores, "probabilities");
    require_unshared(probabilities, "probabilities");
  }

 private:
  void refuse(std::string fault) {
    if (scores_.fault.empty()) scores_.fault = std::move(fault);
  }

  void require_unshared(Value value, std::string_view what) {
    if (graph_.uses(value) > 1 + std::ranges::count(tested_, value)) {
      refuse(text("its {} are also used elsewhere", what));
    }
  }

  /// A cast among floats, or a view that keeps the rows.
  bool read_neutral(const ScoreLink& link, const SizeList& own) {
    const Value result = link.node->outputs[0];
    if (link.node->as<op::Cast>() != nullptr) return graph_.type(result) != DataType::Float64;
    if (!is_reshape(link.node)) return false;
    const SizeList& from = sizes_.of(link.scores);
    const SizeList& to = sizes_.of(result);
    if (from.size() < 2 || to.size() < 2) return false;
    if (to.back() != from.back() && to.back() != scores_.sizes.back()) return false;
    // A mask may have made the size look like another, but Attention checks that it isn't.
    const Size tokens = to.end()[-2] == from.end()[-2] ? leading_.back() : to.end()[-2];
    leading_.assign(to.begin(), to.end() - 1);
    leading_.back() = tokens;
    if (leading_.size() != own.size()) return true;
    // As the elements are as many, one size follows from the rest.
    int unproved = 0;
    for (size_t axis = 0; axis < own.size(); ++axis) {
      if (leading_[axis] != own[axis]) ++unproved;
    }
    if (unproved <= 1) leading_ = own;
    return true;
  }

  void add_step(ScoreKind kind, Value operand, double number, bool inverted = false) {
    if (operand != Value::None) {
      masks_ += kind == ScoreKind::Weigh ? 0 : 1;
      require_within(operand);
    }
    scores_.steps.push_back({kind, operand, number, inverted, leading_});
  }

  /// Attention checks as it runs that the mask broadcasts to the scores. That will do unless they
  /// have an axis of size 1, which the model may well mean to stretch.
  void require_within(Value operand) {
    SizeList all = leading_;
    all.push_back(scores_.sizes.back());
    all = padded_to(all, sizes_.of(operand).size());
    leading_ = padded_to(leading_, all.size() - 1);
    const SizeList own = padded_to(sizes_.of(operand), all.size());
    const auto suits = [](Size size, Size scores) { return size == 1 || scores != 1; };
    if (!graph_.shape(operand).has_rank() || !std::ranges::equal(own, all, suits)) {
      refuse("its mask may be larger than its scores");
    }
  }

  void scale_by(double factor) {
    const bool is_plain = factor > 0 && std::isfinite(factor);
    if (!is_plain) refuse(text("its scores are scaled by {}", factor));
    weakest_fill_ *= factor;
    add_step(ScoreKind::Scale, Value::None, factor);
  }

  void read_step(const ScoreLink& link) {
    using enum op::BinaryKind;
    const Node& node = *link.node;
    const bool is_first = node.inputs[0] == link.scores;
    const Value other = node.input(is_first ? 1 : 0);
    const auto affine = affine_step(graph_, &node);
    if (!is_float32(graph_, link.scores)) {
      refuse("it isn't in float32");
    } else if (affine && affine->offset == 0) {
      scale_by(affine->scale);
    } else if (is(&node, Add) || (is(&node, Subtract) && is_first)) {
      add_step(ScoreKind::Add, other, is(&node, Add) ? 1 : -1);
    } else if ((is(&node, Multiply) || (is(&node, Divide) && is_first)) && may_weigh(other)) {
      add_step(ScoreKind::Weigh, other, 1, is(&node, Divide));
    } else if (is(&node, op::UnaryKind::Tanh) && masks_ == 0 && !is_capped_) {
      is_capped_ = true;
      add_step(ScoreKind::Cap, Value::None, 1);
    } else if (is(&node, op::UnaryKind::Clamp) && node.as<op::Unary>()->alpha <= kHugeFill &&
               node.as<op::Unary>()->beta == kInfinity) {
      add_step(ScoreKind::Floor, Value::None, node.as<op::Unary>()->alpha);
    } else if (node.as<op::Select>() == nullptr || !read_fill(link)) {
      refuse(text("its scores go through {}", ops::name_of(node.op)));
    }
  }

  /// Whether the queries could be multiplied instead.
  bool may_weigh(Value factor) {
    SizeList rows = sizes_.of(scores_.product->inputs[0]);
    if (scores_.product->as<op::MatMul>()->transpose_left) rows.end()[-2] = rows.back();
    rows.back() = 1;
    const auto fits = [&](Size size, Size row) { return sizes_.fits(size, row); };
    return masks_ == 0 && !is_capped_ &&
           std::ranges::equal(padded_to(sizes_.of(factor), rows.size()), rows, fits) &&
           std::ranges::equal(leading_, std::span(scores_.sizes).first(scores_.sizes.size() - 1));
  }

  bool read_fill(const ScoreLink& link) {
    const bool inverted = link.node->inputs[2] == link.scores;
    const Value filling = link.node->inputs[inverted ? 1 : 2];
    const auto fill = filling_of(graph_, filling);
    if (!fill) return false;
    require_within(filling);
    weakest_fill_ = std::max(weakest_fill_, *fill);
    add_step(ScoreKind::Fill, link.node->inputs[0], *fill, inverted);
    return true;
  }

  /// PyTorch zeroes the probabilities that are NaN, or the rows whose scores are all -infinity.
  bool read_guard(const ScoreLink& link, Value last_scores) {
    const Node& node = *link.node;
    if (node.as<op::Select>() == nullptr) return false;
    bool zeroes_if = node.inputs[2] == link.scores;
    const Value zeros = node.inputs[zeroes_if ? 1 : 2];
    if (filling_of(graph_, zeros) != 0) return false;
    require_within(zeros);
    bool is_of_rows = false;
    const Node* test = graph_.producer(node.inputs[0]);
    for (int depth = 0; test != nullptr && !test->as<op::Compare>(); ++depth) {
      if (depth == kMostScoreNodes) return false;
      const auto* reduce = test->as<op::Reduce>();
      if (reduce != nullptr && !is_of_rows) {
        // All are -infinity, or not any is something else.
        is_of_rows = reduce->kind == (zeroes_if ? op::ReduceKind::Min : op::ReduceKind::Max) &&
                     reduced_axes(graph_, *test) == ir::Integers{std::ssize(leading_)};
        if (!is_of_rows) return false;
      } else if (is(test, op::UnaryKind::Not)) {
        zeroes_if = !zeroes_if;
      } else if (!is_reshape(test) || is_of_rows) {
        return false;
      }
      test = graph_.producer(test->inputs[0]);
    }
    using enum op::CompareKind;
    SizeList tested = sizes_.of(is_of_rows ? last_scores : link.scores);
    if (is_of_rows && !tested.empty()) tested.back() = 1;
    if (sizes_.of(node.inputs[0]) != tested) return false;
    const bool is_guard = is_of_rows ? compares(test, zeroes_if ? Equal : NotEqual) &&
                                           test->inputs[0] == last_scores &&
                                           scalar_of(graph_, test->inputs[1]) == -kInfinity
                                     : compares(test, zeroes_if ? NotEqual : Equal) &&
                                           std::ranges::count(test->inputs, link.scores) == 2;
    if (!is_guard) return false;
    tested_.insert(tested_.end(), test->inputs.begin(), test->inputs.end());
    scores_.zero_if_blind = true;
    return true;
  }

  const Rewriter& graph_;
  Sizes& sizes_;
  Scores& scores_;
  SizeList leading_;
  /// Once for each use by a guard's test.
  std::vector<Value> tested_;
  double weakest_fill_ = -kInfinity;
  int masks_ = 0;
  bool is_capped_ = false;
};

}  // namespace

std::optional<Scores> find_scores(const Rewriter& graph, Sizes& sizes, const Node& node) {
  const auto* last = node.as<op::MatMul>();
  if (last == nullptr || !is_float32(graph, node.outputs[0])) return std::nullopt;
  // The result is transposed where the probabilities are on the right.
  for (const bool on_right : {false, true}) {
    if (on_right ? !last->transpose_right : last->transpose_left) continue;
    const Value probabilities = node.inputs[on_right ? 1 : 0];
    std::vector<ScoreLink> before;
    std::vector<ScoreLink> after;
    int budget = kMostScoreNodes;
    const Node* softmax = trace_back(graph, probabilities, is_plain_softmax, after, budget);
    if (softmax == nullptr) continue;
    Scores scores{
        .product = trace_back(graph, softmax->inputs[0], is_matrix_product, before, budget),
        .values = node.inputs[on_right ? 0 : 1],
        .transposes_values = on_right ? !last->transpose_left : last->transpose_right,
        .transposes_result = on_right};
    if (scores.product == nullptr) continue;
    const auto is_matrices = [&](Value x) {
      return is_float32(graph, x) && graph.shape(x).rank() >= 2;
    };
    if (!is_matrices(scores.values) || !std::ranges::all_of(scores.product->inputs, is_matrices)) {
      scores.fault = "its operands aren't float32 matrices of a known rank";
    } else {
      ScoreReader(graph, sizes, scores).read(before, *softmax, after, probabilities);
    }
    return scores;
  }
  return std::nullopt;
}

}  // namespace dunnock::passes
