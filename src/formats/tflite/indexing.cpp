// Operators that pick or place elements by index.

#include <limits>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

using op::ScatterKind;

/// The graph takes indices of 32 or 64 bits.
Term indices_of(const SourceLayer& layer, size_t index) {
  const Term indices = layer.input(index);
  const TensorInfo info = indices.info();
  if (!is_integer(info.type)) invalid("indices must be integers, but are {}", to_string(info));
  return indices.cast(info.type == DataType::Int64 ? info.type : DataType::Int32);
}

/// The dimensions of x from `first` on.
Term dimensions_from(Term x, int first) {
  Terms sizes{x.list({})};
  for (int axis = first; axis < x.rank(); ++axis) sizes.push_back(x.dimension(axis));
  return concatenate(sizes);
}

Values gather(const SourceLayer& layer) {
  const Term indices = indices_of(layer, 1);
  int batch = layer.attributes.batch_axis;
  if (batch < 0) batch += indices.rank();
  return {layer.emit.add(op::Gather{layer.attributes.axis, batch}, {layer.input(0), indices})};
}

Values gather_nd(const SourceLayer& layer) {
  return {layer.emit.add(op::GatherNd{}, {layer.input(0), indices_of(layer, 1)})};
}

/// Only the rows that are looked up are dequantised.
Values embedding_lookup(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term rows = indices_of(layer, 0);
  if (layer.packed) return {unpacked_rows(*layer.packed, rows)};
  Term table = layer.input(1);
  if (is_float(layer.declared_output().info.type)) table = signed_weights(table);
  const TensorInfo info = table.info();
  const Quantization& quantization = info.quantization;
  if (!quantization.per_axis() || quantization.axis != 0) return {table.gather(rows)};
  const auto of_rows = [&](const auto& list) {
    const Term picked = emit.constant(Tensor::of({std::ssize(list)}, list)).gather(rows);
    return picked.cast(DataType::Float32).on_axis(0, info.shape.rank());
  };
  const Term stored = relabel(table, {info.type}).gather(rows);
  const Term centred = stored.cast(DataType::Float32) - of_rows(quantization.zero_points);
  return {centred * of_rows(quantization.scales)};
}

Term scatter_into(ScatterKind kind, Term background, Term shape, Term indices, Term updates) {
  return background.fill(shape).apply(op::ScatterNd{kind}, {indices, updates});
}

Term sum_into(Term shape, Term indices, Term updates) {
  const auto kind = updates.type() == DataType::Bool ? ScatterKind::Max : ScatterKind::Add;
  return scatter_into(kind, scalar_like(updates, 0), shape, indices, updates);
}

/// The inputs are the rows to look up, their places in a sparse tensor, its shape, their weights
/// and the table. Rows are combined along the sparse tensor's last axis.
Values embedding_lookup_sparse(const SourceLayer& layer) {
  const Term table = layer.input(4);
  const Term places = indices_of(layer, 1).slice(1, 0, -1);
  const Term outer = as_list(layer.input(2)).slice(0, 0, -1);
  const auto combine = [&](Term terms) {
    return sum_into(concatenate({outer, dimensions_from(terms, 1)}), places, terms);
  };
  const Term weights = layer.input(3).on_axis(0, table.rank());
  const Term sums = combine(table.gather(indices_of(layer, 0)) * weights);
  if (layer.attributes.combiner == Combiner::Sum) return {sums};
  const Term divisor = layer.attributes.combiner == Combiner::Mean
                           ? combine(weights)
                           : combine(weights.unary(UnaryKind::Square)).unary(UnaryKind::Sqrt);
  const Term is_empty = divisor.compare(CompareKind::Equal, scalar_like(divisor, 0));
  return {is_empty.select(sums, sums / divisor)};
}

Values scatter_nd(const SourceLayer& layer) {
  return {sum_into(layer.input(2), indices_of(layer, 0), real(layer.input(1)))};
}

Values sparse_to_dense(const SourceLayer& layer) {
  Term indices = indices_of(layer, 0);
  if (indices.rank() < 2) indices = indices.reshape_to({-1, 1});
  const Term values = layer.input(2).broadcast_to(indices.dimension(0));
  const Term background = convert(layer.input(3), values.info());
  return {scatter_into(ScatterKind::Replace, background, layer.input(1), indices, values)};
}

/// What a group with no members holds.
Term empty_group(ir::Emitter& emit, ScatterKind kind, DataType type) {
  constexpr double kLargest = std::numeric_limits<float>::max();  // Integers saturate.
  if (kind == ScatterKind::Add || kind == ScatterKind::Multiply) {
    return emit.scalar(type, kind == ScatterKind::Add ? 0 : 1);
  }
  return emit.scalar(type, kind == ScatterKind::Max ? -kLargest : kLargest);
}

/// Input 1 names each row's group. Members of negative groups go to an extra first one, which is
/// then dropped.
Values combine_groups(const SourceLayer& layer, ScatterKind kind, Term count) {
  ir::Emitter& emit = layer.emit;
  const Term x = real(layer.input(0));
  const Term groups = indices_of(layer, 1).cast(DataType::Int64);
  const Term rows = groups.binary(BinaryKind::Maximum, -1) + 1;
  const Term shape = concatenate({count + 1, dimensions_from(x, groups.rank())});
  const Term all =
      scatter_into(kind, empty_group(emit, kind, x.type()), shape, rows.unsqueeze({-1}), x);
  return {all.slice(0, 1, ir::kEnd)};
}

template <ScatterKind kKind>
Values unsorted_groups(const SourceLayer& layer) {
  return combine_groups(layer, kKind, as_list(layer.input(2)));
}

Values sorted_group_sums(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term groups = concatenate({emit.integers({-1}), as_list(layer.input(1))});
  const Term last = groups.reduce(ReduceKind::Max, {0});
  return combine_groups(layer, ScatterKind::Add, last + 1);
}

/// No shape depends on where the update goes, so a cache that is filled step by step needs one
/// plan.
Values update_slice(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.input(0);
  const Term update = convert(layer.input(1), x.info());
  if (x.rank() != update.rank()) {
    invalid("{} can't update {}", to_string(update.shape()), to_string(x.shape()));
  }
  const auto is_whole = [&](int axis) {
    return x.shape()[axis] != kDynamic && x.shape()[axis] == update.shape()[axis];
  };
  int indexed = x.rank();
  while (indexed > 0 && is_whole(indexed - 1)) --indexed;
  if (indexed == 0) return {update};
  const Term starts = as_list(layer.input(2));
  const Term grid = concatenate({update.dimensions().slice(0, 0, indexed), emit.integers({1})});
  Terms coordinates;
  for (int axis = 0; axis < indexed; ++axis) {
    const Term size = update.dimension(axis);
    const Term last = x.dimension(axis) - size;
    const Term wanted = starts.gather(emit.integers({axis})).binary(BinaryKind::Minimum, last);
    const Term start = wanted.binary(BinaryKind::Maximum, 0);
    const Term positions = size.iota() + start;
    coordinates.push_back(positions.on_axis(axis, indexed + 1).broadcast_to(grid));
  }
  return {emit.add(op::ScatterNd{}, {x, concatenate(coordinates, -1), update})};
}

Values one_hot(const SourceLayer& layer) {
  const Term indices = indices_of(layer, 0).cast(DataType::Int64);
  const int rank = indices.rank() + 1;
  const int axis = ops::normalize_axis(layer.attributes.axis, rank);
  const Term classes = steps_along(layer.input(1), axis, rank);
  const Term is_hot = indices.unsqueeze({axis}).compare(CompareKind::Equal, classes);
  const Term on = real(layer.input(2)).reshape({});
  return {is_hot.select(on, real(layer.input(3)).reshape({}))};
}

Values matrix_diagonal(const SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term size = x.dimension(-1);
  const Term mask = identity_mask(size, size);
  const Term rows = x.unsqueeze({-1});
  return {mask.select(rows, scalar_like(x, 0))};
}

Values set_diagonal(const SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term diagonal = convert(layer.input(1), x.info());
  const Term rows = x.dimension(-2);
  // The rows of a tall matrix that the diagonal doesn't reach can take any of its elements.
  const Term last = diagonal.dimension(-1) - 1;
  const Term picks = rows.iota().binary(BinaryKind::Minimum, last);
  const Term by_row = diagonal.gather(picks, -1).unsqueeze({-1});
  return {identity_mask(rows, x.dimension(-1)).select(by_row, x)};
}

Values reverse_sequence(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.input(0);
  const int rank = x.rank();
  const int axis = ops::normalize_axis(layer.attributes.axis, rank);
  const int batch_axis = ops::normalize_axis(layer.attributes.batch_axis, rank);
  if (axis == batch_axis) invalid("\"{}\" has axis {} for both time and batch", layer.name, axis);
  const Term steps = steps_along(x.dimension(axis), axis, rank);
  const Term lengths = as_list(layer.input(1)).on_axis(batch_axis, rank);
  const Term mirrored = lengths - 1 - steps;
  const Term picks = steps.compare(CompareKind::Less, lengths).select(mirrored, steps);
  return {emit.add(op::GatherElements{axis}, {x, picks.broadcast_to(x.dimensions())})};
}

Values where(const SourceLayer& layer) {
  return {layer.emit.add(op::NonZero{}, {real(layer.input(0))})};
}

Values unique(const SourceLayer& layer) {
  const Values results = layer.emit.add_all(op::Unique{}, layer.exactly(1));
  return {results[0], results[2]};
}

/// Gives the chosen boxes' indices, their scores if suppression can be soft, and their number. The
/// lists are padded with zeros to the most that may be chosen.
template <bool kSoft>
Values suppress(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  Values inputs = layer.exactly(kSoft ? 6 : 5);
  const Term most = as_list(emit.term(inputs[2]));
  inputs[0] = emit.term(inputs[0]).unsqueeze({0});
  inputs[1] = emit.term(inputs[1]).unsqueeze({0, 1});
  inputs[2] = most;
  // Given a sigma, even 0, an overlap that equals the threshold suppresses.
  if (!kSoft) inputs.push_back(emit.scalar(DataType::Float32, 0));
  const Terms chosen = emit.terms(emit.add_all(op::NonMaxSuppression{}, inputs));
  const Term count = chosen[1].dimension(0);
  const Term places = count.iota().unsqueeze({1});
  const auto padded = [&](Term list) { return sum_into(most, places, list); };
  Values results{padded(chosen[0].gather(emit.scalar(DataType::Int64, 2), 1))};
  if (kSoft) results.push_back(padded(chosen[1]));
  results.push_back(count.reshape({}));
  return results;
}

constexpr Mapping kIndexingMappings[] = {
    {"GATHER", "Gather", gather},
    {"GATHER_ND", "GatherNd", gather_nd},
    {"EMBEDDING_LOOKUP", "Gather", embedding_lookup},
    {"EMBEDDING_LOOKUP_SPARSE", "Gather, Multiply, ScatterNd", embedding_lookup_sparse},
    {"SCATTER_ND", "ScatterNd", scatter_nd},
    {"SPARSE_TO_DENSE", "ScatterNd", sparse_to_dense},
    {"SEGMENT_SUM", "ScatterNd", sorted_group_sums},
    {"UNSORTED_SEGMENT_SUM", "ScatterNd", unsorted_groups<ScatterKind::Add>},
    {"UNSORTED_SEGMENT_PROD", "ScatterNd", unsorted_groups<ScatterKind::Multiply>},
    {"UNSORTED_SEGMENT_MAX", "ScatterNd", unsorted_groups<ScatterKind::Max>},
    {"UNSORTED_SEGMENT_MIN", "ScatterNd", unsorted_groups<ScatterKind::Min>},
    {"DYNAMIC_UPDATE_SLICE", "ScatterNd", update_slice},
    {"ONE_HOT", "Equal, Select", one_hot},
    {"MATRIX_DIAG", "Select", matrix_diagonal},
    {"MATRIX_SET_DIAG", "Gather, Select", set_diagonal},
    {"REVERSE_SEQUENCE", "GatherElements", reverse_sequence},
    {"WHERE", "NonZero", where},
    {"UNIQUE", "Unique", unique},
    {"NON_MAX_SUPPRESSION_V4", "NonMaxSuppression, ScatterNd", suppress<false>},
    {"NON_MAX_SUPPRESSION_V5", "NonMaxSuppression, ScatterNd", suppress<true>},
};

}  // namespace

std::span<const Mapping> indexing_mappings() { return kIndexingMappings; }

}  // namespace dunnock::tflite
