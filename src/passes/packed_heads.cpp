// Models cut one projection into queries, keys and values by many orders of reshapes, transposes
// and slices. Each comes to some strides through the projection, and those are what is compared.

#include <algorithm>

#include "ops/attention.hpp"
#include "passes/attention.hpp"
#include "passes/match.hpp"
#include "passes/passes.hpp"

namespace dunnock::passes {
namespace {

constexpr size_t kMostMoves = 12;

/// Some of a tensor's elements, in order, whatever shape they are given.
struct Strided {
  struct Run {
    Size size;
    Size stride;

    bool operator==(const Run&) const = default;
  };

  Size offset = 0;
  /// Outermost first, and as few as can be.
  std::vector<Run> runs{};

  bool operator==(const Strided&) const = default;
};

Strided strided(Sizes& sizes, Size offset, const SizeList& dimensions, const SizeList& strides) {
  Strided result{offset};
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    Strided::Run run{dimensions[axis], strides[axis]};
    if (run.size == 1) continue;
    if (!result.runs.empty() && result.runs.back().stride == sizes.multiply(run.size, run.stride)) {
      run.size = sizes.multiply(run.size, result.runs.back().size);
      result.runs.pop_back();
    }
    result.runs.push_back(run);
  }
  return result;
}

/// A stride for each of these dimensions, if the elements have such.
std::optional<SizeList> strides_for(Sizes& sizes, Strided elements, const SizeList& dimensions) {
  SizeList strides(dimensions.size(), 0);
  for (size_t axis = dimensions.size(); axis-- > 0;) {
    if (dimensions[axis] == 1) continue;
    if (elements.runs.empty()) return std::nullopt;
    Strided::Run& run = elements.runs.back();
    strides[axis] = run.stride;
    run = {sizes.divide(run.size, dimensions[axis]), sizes.multiply(run.stride, dimensions[axis])};
    if (!run.size.is_known()) return std::nullopt;
    if (run.size == 1) elements.runs.pop_back();
  }
  return elements.runs.empty() ? std::optional(strides) : std::nullopt;
}

/// The value, and then each that the last is moved or cut from.
std::vector<Value> sources_of(const Rewriter& graph, Value value) {
  std::vector<Value> sources{value};
  while (sources.size() < kMostMoves) {
    const Node* node = graph.producer(sources.back());
    const bool moves =
        is_reshape(node) || permutation_of(graph.graph(), node) || piece_of(graph, sources.back());
    if (!moves || !graph.shape(node->inputs[0]).has_rank()) break;
    sources.push_back(node->inputs[0]);
  }
  return sources;
}

/// Where the elements of `value` are in `whole`, with its axes in this order.
std::optional<Strided> place_in(const Rewriter& graph, Sizes& sizes, Value whole, Value value,
                                const Permutation& order) {
  const std::vector<Value> sources = sources_of(graph, value);
  auto from = std::ranges::find(sources, whole);
  if (from == sources.end()) return std::nullopt;
  Strided elements = strided(sizes, 0, {sizes.product(sizes.of(whole))}, {1});
  for (;; --from) {
    const bool is_last = from == sources.begin();
    if (!is_last && is_reshape(graph.producer(from[-1]))) continue;
    SizeList dimensions = sizes.of(*from);
    auto strides = strides_for(sizes, elements, dimensions);
    if (!strides) return std::nullopt;
    const auto permutation =
        is_last ? std::optional(order) : permutation_of(graph.graph(), graph.producer(from[-1]));
    if (permutation) {
      dimensions = reordered(dimensions, *permutation);
      strides = reordered(*strides, *permutation);
    } else if (const auto piece = piece_of(graph, from[-1])) {
      Size& stride = (*strides)[piece->axis];
      elements.offset = sizes.add(elements.offset, sizes.multiply(stride, piece->start));
      stride = sizes.multiply(stride, piece->step);
      dimensions[piece->axis] = piece->count;
    }
    elements = strided(sizes, elements.offset, dimensions, *strides);
    if (is_last) return elements;
  }
}

/// The tensor whose heads are the operands' one after another, or else Value::None.
Value packed_source(Rewriter& graph, Sizes& sizes, const std::array<Heads, 3>& operands) {
  const auto sizes_of = [&](const Heads& heads) {
    return reordered(sizes.of(heads.x), heads.order);
  };
  SizeList all = sizes_of(operands[0]);
  const SizeList keys = sizes_of(operands[1]);
  if (keys != sizes_of(operands[2]) || keys != SizeList{all[0], all[1], keys[2], all[3]}) {
    return Value::None;
  }
  all[2] = sizes.add(all[2], sizes.multiply(keys[2], 2));
  const Size row = sizes.multiply(all[2], all[3]);
  const SizeList strides{sizes.multiply(all[1], row), row, all[3], 1};
  for (const Value whole : sources_of(graph, operands[0].x)) {
    Size offset = 0;
    const auto comes_next = [&](const Heads& heads) {
      const Strided wanted = strided(sizes, offset, sizes_of(heads), strides);
      offset = sizes.add(offset, sizes.multiply(sizes_of(heads)[2], all[3]));
      return place_in(graph, sizes, whole, heads.x, heads.order) == wanted;
    };
    if (sizes.product(sizes.of(whole)) == sizes.product(all) && comes_next(operands[0]) &&
        comes_next(operands[1]) && comes_next(operands[2])) {
      return sizes.view(whole, all);
    }
  }
  return Value::None;
}

bool rotate_alike(const Node* one, const Node* other) {
  if (one == nullptr || other == nullptr) return false;
  const op::Rotary& first = *one->as<op::Rotary>();
  const op::Rotary& second = *other->as<op::Rotary>();
  return first.interleaved == second.interleaved && first.kept_heads == 0 &&
         second.kept_heads == 0 && one->inputs[1] == other->inputs[1] &&
         one->inputs[2] == other->inputs[2];
}

}  // namespace

Replacement pack_heads(Rewriter& graph, Sizes& sizes, const Node& node) {
  using namespace ops::attention_input;
  if (node.as<op::Attention>() == nullptr || node.input(kKeys) == Value::None) return {};
  op::Attention op = *node.as<op::Attention>();
  // Here each order gives [batch, tokens, heads, size].
  const Permutation same{0, 1, 2, 3};
  const Permutation order = op.keys_by_head ? swap_of_heads() : same;
  std::array<Heads, 3> operands{
      {{node.inputs[kQueries], same}, {node.inputs[kKeys], order}, {node.inputs[kValues], order}}};
  const Node* rotary = made_only_by<op::Rotary>(graph, operands[0].x);
  const Node* of_keys = made_only_by<op::Rotary>(graph, operands[1].x);
  const bool rotates = !op.keys_by_head && rotate_alike(rotary, of_keys);
  if (rotates) {
    operands[0].x = rotary->inputs[0];
    operands[1].x = of_keys->inputs[0];
  }
  const auto is_ranked = [&](const Heads& heads) { return graph.shape(heads.x).has_rank(); };
  if (!std::ranges::all_of(operands, is_ranked)) return {};
  op.packed_key_heads = sizes.of(operands[1].x)[order[2]].number().value_or(0);
  op.keys_by_head = false;
  const int64_t heads = sizes.of(operands[0].x)[2].number().value_or(0);
  if (op.packed_key_heads == 0 || heads == 0) return {};

  Term packed = graph.term(packed_source(graph, sizes, operands));
  if (!packed) return {};
  if (rotates) {
    packed = packed.apply(op::Rotary{rotary->as<op::Rotary>()->interleaved, op.packed_key_heads},
                          {rotary->inputs[1], rotary->inputs[2]});
  }
  std::vector<Value> inputs = node.inputs;
  inputs[kQueries] = packed;
  inputs[kKeys] = inputs[kValues] = Value::None;
  while (inputs.back() == Value::None) inputs.pop_back();
  return graph.add_all(op, inputs);
}

}  // namespace dunnock::passes
