// The embeddings that go before attention, and those that rotate its operands.

#include <algorithm>

#include "formats/onnx/families.hpp"
#include "formats/onnx/heads.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;

/// Inputs 2 to 6 are the word, position and token-type tables, the scale and the bias. In the
/// quantised form, inputs 8 to 12 are their scales, and 13 to 17 their zero points.
template <bool kQuantized>
void embed_layer_normalization(SourceLayer& layer) {
  const auto parameter = [&](size_t index, Term rows) {
    Symbol table = layer.symbol(index);
    if (kQuantized)
      table = dequantize(layer, table, {layer.input(index + 6), layer.input(index + 11)});
    if (rows) table.value = layer.term(table.value).gather(rows);
    return layer.scope().plain(table);
  };
  const Term words = layer.input(0).with_rank(2);
  const Term positions =
      !kQuantized && layer.has_input(8) ? layer.input(8) : words.dimension(1).iota();
  Term sum = parameter(2, words) + parameter(3, positions);
  if (layer.has_input(1)) sum = sum + parameter(4, layer.input(1));
  const Term y = sum.apply(op::LayerNormalization{-1, layer.real("epsilon", 1e-12F)},
                           {parameter(5, layer.none()), parameter(6, layer.none())});
  layer.accept("mask_index_type");  // Whether the second output is used.
  const Term lengths = layer.has_input(7)
                           ? layer.input(7).reduce(op::ReduceKind::Sum, {1}, false)
                           : layer.scalar(DataType::Int32, 0).broadcast_to(words.dimension(0));
  layer.outputs({y, lengths, sum});
}

/// Input 0 is [batch, tokens, heads * size], or [batch, heads, tokens, size].
void rotate_input(SourceLayer& layer, int64_t heads, Angles angles) {
  const Term given = layer.ranked_input(0);
  const bool is_flat = given.rank() == 3;
  if (is_flat && heads == 0) invalid("an input of rank 3 needs num_heads");
  const Term x = is_flat ? as_heads(given, heads) : swap_heads(given.widened());
  const int part = layer.bounded("rotary_embedding_dim", 0, 0, std::numeric_limits<int>::max());
  const Term width = part == 0 ? x.dimension(3) : layer.list({part});
  angles.cosines =
      layer.checked(angles.cosines, angles.cosines.dimension(2).compare(CompareKind::Equal, width),
                    "the tables must have a column for each pair that is rotated");
  const Term y = rotated(x, angles);
  layer.output((is_flat ? without_heads(y) : swap_heads(y)).cast(given.type()));
}

int64_t optional_heads(SourceLayer& layer) {
  return layer.bounded("num_heads", 0, 0, std::numeric_limits<int>::max());
}

void rotary_embedding(SourceLayer& layer) {
  const bool interleaved = layer.flag("interleaved");
  rotate_input(layer, optional_heads(layer),
               layer.has_input(3)
                   ? angles_at(layer, layer.input(1), layer.input(2), layer.input(3), interleaved)
                   : angles_of_pairs(layer.input(1), layer.input(2), interleaved));
}

// ONNX Runtime's forms take (x, positions, cosines, sines).

Angles microsoft_angles(SourceLayer& layer, Term positions) {
  if (layer.flag("is_packed_batching")) unsupported("packed batches aren't implemented");
  return angles_at(layer, layer.input(2), layer.input(3), positions, layer.flag("interleaved"));
}

/// Without their number, heads are as wide as the tables rotate.
int64_t microsoft_heads(SourceLayer& layer) {
  const int64_t heads = optional_heads(layer);
  if (heads > 0 || layer.ranked_input(0).rank() != 3) return heads;
  return layer.input(0).fixed_size(2) / 2 / std::max<int64_t>(layer.input(2).fixed_size(1), 1);
}

void microsoft_rotary_embedding(SourceLayer& layer) {
  if (layer.real("scale", 1) != 1) unsupported("a scale other than 1 has no defined meaning");
  Term positions = layer.ranked_input(1).cast(DataType::Int64);
  if (positions.rank() < 2) {
    const Term x = layer.ranked_input(0);
    const Term tokens = x.rank() == 3 ? layer.token_axes().count(x) : x.dimension(2);
    positions = positions.reshape({1, 1}) + tokens.iota();
  }
  rotate_input(layer, microsoft_heads(layer), microsoft_angles(layer, positions));
}

/// A token has a time, a height and a width, and each pair is turned by one of the three.
void multimodal_rotary_embedding(SourceLayer& layer) {
  const Integers sections = layer.integers("mrope_section");
  const int64_t pairs = layer.input(2).fixed_size(1);
  if (sections.size() != 3 || std::ranges::min(sections) < 0 ||
      checked_add(checked_add(sections[0], sections[1]), sections[2]) != pairs) {
    invalid("mrope_section must share out the tables' {} columns in three", pairs);
  }
  const bool take_turns = layer.bounded("mrope_layout", 0, 0, 1) == 1;
  const Term positions = layer.input(1).with_sizes({3, kDynamic, kDynamic});
  Angles angles = microsoft_angles(layer, positions.at(0));
  const Term places = layer.list({checked_multiply(pairs, 2)}).iota();
  const Term pair = angles.interleaved ? places / 2 : places % layer.list({pairs});
  int64_t first = 0;
  for (const int stream : {1, 2}) {
    first += sections[stream - 1];
    const Term is_chosen =
        take_turns ? (pair % 3).compare(CompareKind::Equal, stream) &
                         (pair / 3).compare(CompareKind::Less, layer.list({sections[stream]}))
                   : pair.compare(CompareKind::GreaterEqual, layer.list({first}));
    const Angles other = microsoft_angles(layer, positions.at(stream));
    angles.cosines = is_chosen.select(other.cosines, angles.cosines);
    angles.sines = is_chosen.select(other.sines, angles.sines);
  }
  const float scale = layer.real("scale", 1);
  rotate_input(layer, microsoft_heads(layer),
               {angles.cosines * scale, angles.sines * scale, angles.interleaved});
}

constexpr Lowering kEmbeddingLowerings[] = {
    {"RotaryEmbedding", rotary_embedding, "Gather, Rotary"},
    {"com.microsoft.EmbedLayerNormalization", embed_layer_normalization<false>,
     "Gather, LayerNormalization"},
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding, "Gather, Rotary"},
    {"com.microsoft.QEmbedLayerNormalization", embed_layer_normalization<true>,
     "Gather, LayerNormalization"},
    {"com.microsoft.RotaryEmbedding", microsoft_rotary_embedding, "Gather, Rotary"},
};

}  // namespace

Family embedding_family() { return kEmbeddingLowerings; }

}  // namespace dunnock::onnx
