// What an Attention takes in of the nodes that make its queries, keys and values: transposes,
// factors, the repeat of grouped heads, and the growth of a cache.

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "ops/attention.hpp"
#include "passes/attention.hpp"
#include "passes/match.hpp"

namespace dunnock::passes {
namespace {

namespace slot = ops::attention_input;

constexpr int kMostPeeled = 12;

SizeList sizes_by_head(Sizes& sizes, const Heads& heads) {
  return reordered(sizes.of(heads.x), heads.order);
}

/// Goes back past a Cast between these types, and any views after it.
bool peel_cast(Rewriter& graph, Sizes& sizes, Heads& heads, DataType from, DataType to) {
  const Node* node = sizes.maker(sizes.viewed(heads.x).back());
  if (node == nullptr || node->as<op::Cast>() == nullptr || graph.type(node->inputs[0]) != from ||
      graph.type(heads.x) != to) {
    return false;
  }
  heads.x = sizes.view(node->inputs[0], sizes.of(heads.x));
  return true;
}

/// Whether a Broadcast of rank 5, whose result is viewed as `heads`, does nothing that matters but
/// repeat the heads along `axis`. Its target may have the other sizes from elsewhere. If those
/// stretch a single head or key, the result is the same without that, or else Attention refuses it.
bool only_repeats(Sizes& sizes, const SizeList& from, const SizeList& to, const SizeList& heads,
                  int64_t axis, Size batch) {
  if (to.size() != 5) return false;
  SizeList merged = to;
  merged[axis] = sizes.multiply(to[axis], to[axis + 1]);
  merged.erase(merged.begin() + axis + 1);
  const size_t keys = axis == 1 ? 3 : 1;
  // A size that the view has is the Broadcast's too if it is no more, as the elements are as many.
  const auto fits = [&](Size size, Size other) { return sizes.fits(size, other); };
  return std::ranges::equal(heads, merged, fits) && from[axis + 1] == 1 && from[4] == to[4] &&
         fits(heads[0], sizes.broadcast(from[0], batch)) &&
         (from[keys] == to[keys] || !from[keys].number());
}

/// The heads before each was repeated, next to itself. `batch` is the queries'.
std::optional<Heads> before_repeat(const Rewriter& graph, Sizes& sizes, const Heads& heads,
                                   Size batch) {
  const Node* repeat = sizes.maker(sizes.viewed(heads.x).back());
  if (repeat == nullptr || repeat->inputs.empty()) return std::nullopt;
  const Value source = repeat->inputs[0];
  const bool broadcasts = repeat->as<op::Broadcast>() != nullptr;
  const bool joins_copies =
      repeat->as<op::Concatenate>() != nullptr &&
      std::ranges::count(repeat->inputs, source) == std::ssize(repeat->inputs);
  if (!joins_copies && !broadcasts && !repeat->as<op::Tile>()) return std::nullopt;
  if (!graph.shape(source).has_rank()) return std::nullopt;
  const SizeList& to = sizes.of(repeat->outputs[0]);
  SizeList from = padded_to(sizes.of(source), to.size());
  SizeList fewer = sizes.of(heads.x);
  const int64_t axis = heads.order[1];

  if (broadcasts && heads.order[0] == 0 && heads.order[3] == 3 &&
      only_repeats(sizes, from, to, fewer, axis, batch)) {
    from.erase(from.begin() + axis + 1);
    return Heads{sizes.view(source, from), heads.order};
  }
  const auto [own, copies] = std::ranges::mismatch(from, to);
  if (copies == to.end() || *own != 1 || !std::equal(own + 1, from.end(), copies + 1, to.end())) {
    return std::nullopt;
  }
  // The copies have to be the innermost part of the axis of heads.
  const Size count = sizes.divide(fewer[axis], *copies);
  if (!copies->number() || !count.is_known() ||
      sizes.product({copies + 1, to.end()}) != sizes.product(std::span(fewer).subspan(axis + 1))) {
    return std::nullopt;
  }
  fewer[axis] = count;
  return Heads{sizes.view(source, fewer), heads.order};
}

void take_in_repeats(Rewriter& graph, Sizes& sizes, AttentionDraft& draft, double& scale) {
  const Size batch = sizes_by_head(sizes, draft.queries)[0];
  const auto keys = before_repeat(graph, sizes, draft.keys, batch);
  const auto values = keys ? before_repeat(graph, sizes, draft.values, batch) : std::nullopt;
  if (!keys || !values) return;
  if (sizes_by_head(sizes, *keys)[1] != sizes_by_head(sizes, *values)[1]) return;
  draft.keys = *keys;
  draft.values = *values;
  peel(graph, sizes, draft.keys, &scale);
  peel(graph, sizes, draft.values, nullptr);
}

/// The past and the new part, if the heads are an input of the graph that has been lengthened.
std::optional<std::array<Value, 2>> cache_of(const Rewriter& graph, Sizes& sizes,
                                             const Heads& heads) {
  const Node* node = made_by<op::Concatenate>(graph, heads.x);
  if (node == nullptr || node->inputs.size() != 2 || !std::ranges::is_sorted(heads.order) ||
      ops::normalize_axis(node->as<op::Concatenate>()->axis, 4) != 2 ||
      !sizes.is_input(node->inputs[0]) || graph.type(heads.x) == DataType::BFloat16 ||
      graph.shape(node->inputs[1]).rank() != 4 || graph.shape(node->inputs[0]).rank() != 4) {
    return std::nullopt;
  }
  return std::array{node->inputs[0], node->inputs[1]};
}

/// Gives whether the draft now has a past.
bool take_in_cache(Rewriter& graph, Sizes& sizes, const Caches& caches, AttentionDraft& draft) {
  const auto keys = cache_of(graph, sizes, draft.keys);
  const auto values = cache_of(graph, sizes, draft.values);
  // A past changes the default position of the queries.
  const bool has_positions =
      draft.op.before >= 0 || draft.op.after >= 0 || draft.inputs[slot::kOffsets] != Value::None;
  if (!keys || !values || has_positions || draft.keys.x == draft.values.x ||
      caches.presents.contains(draft.keys.x) || caches.presents.contains(draft.values.x) ||
      graph.type(draft.keys.x) != graph.type(draft.values.x) ||
      sizes.of((*keys)[1])[2] != sizes.of((*values)[1])[2]) {
    return false;
  }
  draft.inputs[slot::kPastKeys] = (*keys)[0];
  draft.inputs[slot::kPastValues] = (*values)[0];
  draft.keys.x = (*keys)[1];
  draft.values.x = (*values)[1];
  for (Heads* heads : {&draft.keys, &draft.values}) {
    // Attention rounds them to the cache's type itself.
    peel_cast(graph, sizes, *heads, DataType::Float32, DataType::Float16);
    peel(graph, sizes, *heads, nullptr);
  }
  return true;
}

Term laid_out(Rewriter& graph, const Heads& heads, bool by_head) {
  const Permutation order = by_head ? heads.order : permuted(heads.order, swap_of_heads());
  return graph.term(heads.x).transpose(order).cast(DataType::Float32);
}

}  // namespace

Term stretched(Sizes& sizes, Term x, int64_t axis, Size size) {
  const Size own = sizes.of(x)[axis];
  if (sizes.broadcast(own, size) == own) return x;
  SizeList target(4, 1);
  target[axis] = size;
  return x.broadcast_to(sizes.list(target));
}

void peel(Rewriter& graph, Sizes& sizes, Heads& heads, double* scale) {
  for (int step = 0; step < kMostPeeled; ++step) {
    for (const Value source : sizes.viewed(heads.x)) {
      if (sizes.of(source) == sizes.of(heads.x)) heads.x = source;
    }
    const Node* node = sizes.maker(heads.x);
    if (const auto permutation = permutation_of(graph.graph(), node)) {
      heads = {node->inputs[0], permuted(*permutation, heads.order)};
      continue;
    }
    if (peel_cast(graph, sizes, heads, DataType::Float16, DataType::Float32)) continue;
    const Value unviewed = sizes.viewed(heads.x).back();
    const auto factor = scale == nullptr ? std::nullopt : affine_step(graph, sizes.maker(unviewed));
    if (!factor || factor->offset != 0 || factor->scale <= 0) return;
    heads.x = sizes.view(factor->x, sizes.of(heads.x));
    *scale *= factor->scale;
  }
}

Term write_attention(Rewriter& graph, Sizes& sizes, Caches& caches, AttentionDraft draft) {
  draft.inputs.resize(slot::kSinks + 1, Value::None);
  double scale = draft.op.scale;
  peel(graph, sizes, draft.queries, &scale);
  peel(graph, sizes, draft.keys, &scale);
  peel(graph, sizes, draft.values, nullptr);
  take_in_repeats(graph, sizes, draft, scale);
  draft.op.scale = static_cast<float>(scale);
  if (!std::isnormal(draft.op.scale)) unsupported("the scores' factor is out of range");

  MaskedSizes masked{sizes_by_head(sizes, draft.queries)};
  masked.scores[3] = sizes_by_head(sizes, draft.keys)[2];
  const std::array<Value, 2> presents{draft.keys.x, draft.values.x};
  const bool has_past = take_in_cache(graph, sizes, caches, draft);
  if (has_past) {
    if (!caches.first_past.is_known())
      caches.first_past = sizes.of(draft.inputs[slot::kPastKeys])[2];
    masked.new_keys = sizes_by_head(sizes, draft.keys)[2];
    masked.first_past = caches.first_past;
  }

  const std::array orders{draft.keys.order, draft.values.order};
  draft.op.keys_by_head = std::ranges::count(orders, Permutation{0, 1, 2, 3}) >
                          std::ranges::count(orders, swap_of_heads());
  Term queries = laid_out(graph, draft.queries, false);
  Term keys = laid_out(graph, draft.keys, draft.op.keys_by_head);
  Term values = laid_out(graph, draft.values, draft.op.keys_by_head);
  if (draft.broadcasts && !has_past) {
    queries = stretched(sizes, queries, 0, sizes.of(keys)[0]);
    if (masked.scores[0] == 1) queries = stretched(sizes, queries, 0, sizes.of(values)[0]);
    masked.scores[0] = sizes.of(queries)[0];
    keys = stretched(sizes, keys, 0, masked.scores[0]);
    values = stretched(sizes, values, 0, masked.scores[0]);
  }
  std::vector<Value>& inputs = draft.inputs;
  inputs[slot::kQueries] = queries;
  inputs[slot::kKeys] = keys;
  inputs[slot::kValues] = values;
  if (inputs[slot::kMask] != Value::None) {
    inputs[slot::kMask] = plain_mask(graph, sizes, inputs[slot::kMask], masked);
  }
  while (inputs.back() == Value::None) inputs.pop_back();
  const std::vector<Value> outputs = graph.add_all(draft.op, inputs);
  for (size_t i = 1; i < outputs.size(); ++i) caches.presents[presents.at(i - 1)] = outputs[i];
  return graph.term(outputs[0]);
}

void connect_caches(ir::Graph& graph, const Caches& caches) {
  if (caches.presents.empty()) return;
  std::vector<bool> is_made(graph.values.size());
  const auto connect = [&](std::vector<Value>& values) {
    for (Value& value : values) {
      const auto found = caches.presents.find(value);
      if (found == caches.presents.end() || !is_made[ir::index_of(found->second)]) continue;
      graph[found->second].name = graph[value].name;
      value = found->second;
    }
  };
  for (Node& node : graph.nodes) {
    connect(node.inputs);
    for (const Value output : node.outputs) is_made[ir::index_of(output)] = true;
  }
  connect(graph.outputs);
}

}  // namespace dunnock::passes
