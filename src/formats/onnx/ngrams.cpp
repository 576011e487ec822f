// TfIdfVectorizer, for tokens that are integers.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

/// How often each row of `grams` is found along the last axis of `x`, with its tokens `step` apart.
Term occurrences(Term x, Term grams, int64_t step) {
  const int64_t length = grams.size(1);
  Term found = x.with(x.emitter().scalar(DataType::Bool, 1));
  for (int64_t place = 0; place < length; ++place) {
    const int64_t after = checked_multiply(length - 1 - place, step);
    const Term tokens = x.slice(-1, checked_multiply(place, step), after == 0 ? kEnd : -after);
    found = found.binary(op::BinaryKind::And, tokens.unsqueeze({-1}).compare(op::CompareKind::Equal,
                                                                             grams.at(place, 1)));
  }
  return found.cast(DataType::Float32).reduce(op::ReduceKind::Sum, {-2}, false);
}

/// The count of each n-gram of the pool, along the last axis.
Term pool_counts(SourceLayer& layer, Term x) {
  const Integers pool = layer.integers("pool_int64s");
  Integers starts = layer.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] != 0 || !std::ranges::is_sorted(starts)) {
    invalid("ngram_counts must rise from 0 to the size of the pool");
  }
  const int shortest = layer.positive("min_gram_length");
  const int longest = layer.positive("max_gram_length");
  const int most_skips = layer.bounded("max_skip_count", std::nullopt, 0, 1 << 30);
  std::vector<Term> parts;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    if (starts[length - 1] == starts[length]) continue;
    const Term grams =
        layer.list({pool.begin() + starts[length - 1], pool.begin() + starts[length]})
            .reshape({-1, length});
    Term counts = layer.scalar(DataType::Float32, 0)
                      .broadcast_to(concatenate({x.dimensions(0, -1), grams.dimension(0)}));
    if (length >= shortest && length <= longest) {
      for (int skips = 0; skips <= (length == 1 ? 0 : most_skips); ++skips) {
        counts = counts + occurrences(x, grams, skips + 1);
      }
    }
    parts.push_back(counts);
  }
  return concatenate(parts, -1);
}

void tf_idf(SourceLayer& layer) {
  if (layer.has("pool_strings")) unsupported("string tensors aren't implemented");
  const Term x = layer.input(0).cast(DataType::Int64);
  Term counts = pool_counts(layer, x);
  const size_t mode = layer.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == 1) counts = counts.binary(op::BinaryKind::Minimum, 1);
  const Integers places = layer.integers("ngram_indexes");
  const std::vector<float> weights = layer.reals("weights");
  if (places.empty() || std::ranges::min(places) < 0 ||
      !compatible({counts.size(-1)}, {std::ssize(places)}) ||
      (!weights.empty() && weights.size() != places.size())) {
    invalid("each n-gram needs one index, and one weight if any has");
  }
  if (mode != 0 && !weights.empty()) {
    counts = counts * layer.constant(Tensor::of({std::ssize(weights)}, weights));
  }
  const Term size = layer.list({checked_add(std::ranges::max(places), 1)});
  layer.output(counts.scalar(0)
                   .broadcast_to(concatenate({x.dimensions(0, -1), size}))
                   .apply(op::ScatterElements{-1, op::ScatterKind::Add},
                          {layer.list(places).broadcast_to(counts.dimensions()), counts}));
}

constexpr Lowering kNgramLowerings[] = {
    {"TfIdfVectorizer", tf_idf, "Compare, Reduce, ScatterElements"},
};

}  // namespace

Family ngram_family() { return kNgramLowerings; }

}  // namespace dunnock::onnx
