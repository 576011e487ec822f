#include "ops/attention.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backends/ref/kernels.hpp"
#include "core/stopping.hpp"

namespace dunnock::ref {
namespace {

using namespace ops::attention_input;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

/// Vectors that are known by their sequence, head and position.
struct Heads {
  Reals elements;
  int64_t size = 0;
  int64_t heads = 0;
  int64_t positions = 0;
  bool by_head = true;
  /// That of these vectors' first head, among those of the elements.
  int64_t first_head = 0;

  [[nodiscard]] std::span<double> at(int64_t sequence, int64_t head, int64_t position) {
    head += first_head;
    const int64_t within = by_head ? head * positions + position : position * heads + head;
    return std::span(elements).subspan((sequence * heads * positions + within) * size, size);
  }
};

Heads heads_of(const KernelCall& call, size_t input, bool by_head, int64_t first_head = 0) {
  const Shape& shape = call.shape(input);
  return {call.reals(input),      shape[3], shape[by_head ? 1 : 2],
          shape[by_head ? 2 : 1], by_head,  first_head};
}

/// The keys that it attends to, if `which` is 0, and the values if it is 1.
Heads attended(const op::Attention& op, const ops::AttentionSizes& sizes,
               const std::vector<ops::SequenceExtent>& extents, const KernelCall& call, int which) {
  Heads fresh = op.packed_key_heads > 0
                    ? heads_of(call, kQueries, false, sizes.heads + which * sizes.key_heads)
                    : heads_of(call, kKeys + which, op.keys_by_head);
  if (!sizes.has_past) return fresh;
  const Tensor& output = call.outputs[1 + which];
  require_room_to_widen(output.shape());
  Heads past = heads_of(call, kPastKeys + which, true);
  Heads all{Reals(output.shape().element_count()), past.size, past.heads, sizes.keys};
  for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    for (int64_t head = 0; head < sizes.key_heads; ++head) {
      for (int64_t key = 0; key < sizes.past; ++key) {
        std::ranges::copy(past.at(sequence, head, key), all.at(sequence, head, key).begin());
      }
      for (int64_t key = 0; key < sizes.new_keys; ++key) {
        std::ranges::copy(fresh.at(sequence, head, key),
                          all.at(sequence, head, extents[sequence].offset + key).begin());
      }
    }
  }
  write_reals(all.elements, call.outputs[1 + which]);
  all.elements = read_reals(output);
  return all;
}

std::vector<ops::SequenceExtent> extents_of(const ops::AttentionSizes& sizes,
                                            const KernelCall& call) {
  const Integers offsets = call.inputs[kOffsets] ? call.integers(kOffsets) : Integers();
  const Integers lengths = call.inputs[kLengths] ? call.integers(kLengths) : Integers();
  std::vector<ops::SequenceExtent> extents(sizes.batch);
  for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    extents[sequence] = ops::extent_of(sizes, offsets.empty() ? nullptr : &offsets[sequence],
                                       lengths.empty() ? nullptr : &lengths[sequence]);
  }
  return extents;
}

/// What is added to each score.
class ScoreMask {
 public:
  explicit ScoreMask(const KernelCall& call) {
    if (!call.inputs[kMask]) return;
    terms_ = call.reals(kMask);
    if (call.info(kMask).type == DataType::Bool) {
      for (double& term : terms_) term = term != 0 ? 0 : kHidden;
    }
    const Shape& shape = call.shape(kMask);
    for (int axis = -shape.rank(); axis < 0; ++axis) shape_[axis] = shape[axis];
  }

  [[nodiscard]] double at(const Shape& index) const {
    int64_t place = 0;
    for (int axis = 0; axis < 4; ++axis) place = place * shape_[axis] + index[axis] % shape_[axis];
    return terms_[place];
  }

 private:
  Reals terms_{0};
  Shape shape_{1, 1, 1, 1};
};

}  // namespace

void compute(const op::Attention& op, const KernelCall& call) {
  const ops::AttentionSizes sizes = ops::sizes_of(op, call.inputs);
  const std::vector<ops::SequenceExtent> extents = extents_of(sizes, call);
  Heads queries = heads_of(call, kQueries, false);
  Heads keys = attended(op, sizes, extents, call, 0);
  Heads values = attended(op, sizes, extents, call, 1);
  const ScoreMask mask(call);
  const Reals sinks = call.inputs[kSinks] ? call.reals(kSinks) : Reals(sizes.heads, kHidden);
  const double scale = ops::score_scale(op, sizes.size);

  Heads result{Reals(call.count()), sizes.value_size, sizes.heads, sizes.tokens, false};
  const auto attend = [&](int64_t sequence, int64_t head, int64_t token) {
    const int64_t key_head = head / (sizes.heads / sizes.key_heads);
    const std::span<const double> query = queries.at(sequence, head, token);
    const auto [first, end] = ops::seen_keys(op, extents[sequence], token);
    std::vector<std::pair<int64_t, double>> scores;
    double largest = sinks[head];
    for (int64_t key = first; key < end; ++key) {
      const double term = mask.at({sequence, head, token, key});
      if (term == kHidden) continue;
      double score = scale * std::inner_product(query.begin(), query.end(),
                                                keys.at(sequence, key_head, key).begin(), 0.0);
      if (op.cap > 0) score = op.cap * std::tanh(score / op.cap);
      // As in float32, a term such as -1e9 leaves nothing of the score.
      score = static_cast<float>(score + term);
      if (score == kHidden) continue;
      scores.emplace_back(key, score);
      largest = std::max(largest, score);
    }
    const std::span<double> sums = result.at(sequence, head, token);
    if (scores.empty() && largest == kHidden && (op.zero_if_blind || sizes.keys == 0)) return;
    double total = std::exp(sinks[head] - largest);
    for (const auto& [key, score] : scores) {
      const double weight = std::exp(score - largest);
      const std::span<const double> value = values.at(sequence, key_head, key);
      for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * value[i];
      total += weight;
    }
    for (double& sum : sums) sum /= total;
  };
  for (int64_t row = 0; row < sizes.batch * sizes.tokens && call.count() > 0; ++row) {
    stop_if_asked();
    for (int64_t head = 0; head < sizes.heads; ++head) {
      attend(row / sizes.tokens, head, row % sizes.tokens);
    }
  }
  call.store(std::move(result.elements));
}

void compute(const op::Rotary& op, const KernelCall& call) {
  const Shape& shape = call.shape(0);
  const int64_t rotated = call.shape(1)[2];
  const int64_t table_rows = call.shape(1)[0] * call.shape(1)[1];
  const Reals x = call.reals(0);
  const Reals cosines = call.reals(1);
  const Reals sines = call.reals(2);
  Reals y = x;
  for (int64_t vector = 0; vector < call.count() / shape[3]; ++vector) {
    if (vector % shape[2] >= shape[2] - op.kept_heads) continue;
    const int64_t at = vector * shape[3];
    const int64_t row = vector / shape[2] % table_rows * rotated;
    for (int64_t pair = 0; pair < rotated / 2; ++pair) {
      const int64_t a = op.interleaved ? 2 * pair : pair;
      const int64_t b = op.interleaved ? a + 1 : a + rotated / 2;
      y[at + a] = x[at + a] * cosines[row + a] - x[at + b] * sines[row + a];
      y[at + b] = x[at + b] * cosines[row + b] + x[at + a] * sines[row + b];
    }
  }
  call.store(std::move(y));
}

}  // namespace dunnock::ref
