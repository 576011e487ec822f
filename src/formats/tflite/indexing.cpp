// Operators that pick or place elements by index.

#include <limits>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

using op::ScatterKind;

/// The graph takes indices of 32 or 64 bits.
Value indices_of(const Layer& layer, size_t index) {
  const Value indices = layer.input(index);
  const TensorInfo info = layer.emit.info(indices);
  if (!is_integer(info.type)) invalid("indices must be integers, but are {}", to_string(info));
  return layer.emit.cast(indices, info.type == DataType::Int64 ? info.type : DataType::Int32);
}

/// The dimensions of x from `first` on.
Value dimensions_from(ir::Emitter& emit, Value x, int first) {
  Values sizes{emit.integers({})};
  for (int axis = first; axis < emit.rank(x); ++axis) sizes.push_back(emit.dimension(x, axis));
  return emit.concatenate(sizes);
}

Value take(ir::Emitter& emit, Value x, Value indices, int axis = 0) {
  return emit.add(op::Gather{axis}, {x, indices});
}

Values gather(const Layer& layer) {
  const Value indices = indices_of(layer, 1);
  int batch = layer.attributes.batch_axis;
  if (batch < 0) batch += layer.emit.rank(indices);
  return {layer.emit.add(op::Gather{layer.attributes.axis, batch}, {layer.input(0), indices})};
}

Values gather_nd(const Layer& layer) {
  return {layer.emit.add(op::GatherNd{}, {layer.input(0), indices_of(layer, 1)})};
}

/// Only the rows that are looked up are dequantised.
Values embedding_lookup(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value rows = indices_of(layer, 0);
  Value table = layer.input(1);
  if (is_float(layer.declared_output().info.type)) table = signed_weights(emit, table);
  const TensorInfo info = emit.info(table);
  const Quantization& quantization = info.quantization;
  if (!quantization.per_axis() || quantization.axis != 0) return {take(emit, table, rows)};
  const auto of_rows = [&](const auto& list) {
    const Value picked = take(emit, emit.constant(Tensor::of({std::ssize(list)}, list)), rows);
    return along(emit, emit.cast(picked, DataType::Float32), 0, info.shape.rank());
  };
  const Value stored = take(emit, relabel(emit, table, {info.type}), rows);
  const Value centred = emit.binary(BinaryKind::Subtract, emit.cast(stored, DataType::Float32),
                                    of_rows(quantization.zero_points));
  return {emit.binary(BinaryKind::Multiply, centred, of_rows(quantization.scales))};
}

Value scatter_into(ir::Emitter& emit, ScatterKind kind, Value background, Value shape,
                   Value indices, Value updates) {
  return emit.add(op::ScatterNd{kind}, {filled(emit, background, shape), indices, updates});
}

Value sum_into(ir::Emitter& emit, Value shape, Value indices, Value updates) {
  const auto kind = emit.type(updates) == DataType::Bool ? ScatterKind::Max : ScatterKind::Add;
  return scatter_into(emit, kind, scalar_like(emit, updates, 0), shape, indices, updates);
}

/// The inputs are the rows to look up, their places in a sparse tensor, its shape, their weights
/// and the table. Rows are combined along the sparse tensor's last axis.
Values embedding_lookup_sparse(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value table = layer.input(4);
  const Value places = emit.slice(indices_of(layer, 1), 1, 0, -1);
  const Value outer = emit.slice(as_list(emit, layer.input(2)), 0, 0, -1);
  const auto combine = [&](Value terms) {
    return sum_into(emit, emit.concatenate({outer, dimensions_from(emit, terms, 1)}), places,
                    terms);
  };
  const Value weights = along(emit, layer.input(3), 0, emit.rank(table));
  const Value sums =
      combine(emit.binary(BinaryKind::Multiply, take(emit, table, indices_of(layer, 0)), weights));
  if (layer.attributes.combiner == Combiner::Sum) return {sums};
  const Value divisor =
      layer.attributes.combiner == Combiner::Mean
          ? combine(weights)
          : emit.unary(UnaryKind::Sqrt, combine(emit.unary(UnaryKind::Square, weights)));
  const Value is_empty = emit.compare(CompareKind::Equal, divisor, scalar_like(emit, divisor, 0));
  return {emit.select(is_empty, sums, emit.binary(BinaryKind::Divide, sums, divisor))};
}

Values scatter_nd(const Layer& layer) {
  return {
      sum_into(layer.emit, layer.input(2), indices_of(layer, 0), real(layer.emit, layer.input(1)))};
}

Values sparse_to_dense(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Value indices = indices_of(layer, 0);
  if (emit.rank(indices) < 2) indices = emit.reshape(indices, {-1, 1});
  const Value values = emit.add(op::Broadcast{}, {layer.input(2), emit.dimension(indices, 0)});
  const Value background = convert(emit, layer.input(3), emit.info(values));
  return {scatter_into(emit, ScatterKind::Replace, background, layer.input(1), indices, values)};
}

/// What a segment with no members holds.
Value empty_segment(ir::Emitter& emit, ScatterKind kind, DataType type) {
  constexpr double kLargest = std::numeric_limits<float>::max();  // Integers saturate.
  if (kind == ScatterKind::Add || kind == ScatterKind::Multiply) {
    return emit.scalar(type, kind == ScatterKind::Add ? 0 : 1);
  }
  return emit.scalar(type, kind == ScatterKind::Max ? -kLargest : kLargest);
}

/// Members of negative segments go to an extra first one, which is then dropped.
Values combine_segments(const Layer& layer, ScatterKind kind, Value count) {
  ir::Emitter& emit = layer.emit;
  const Value x = real(emit, layer.input(0));
  const Value segments = emit.cast(indices_of(layer, 1), DataType::Int64);
  const Value rows =
      emit.binary(BinaryKind::Add, emit.binary(BinaryKind::Maximum, segments, -1.0), 1.0);
  const Value shape = emit.concatenate(
      {emit.binary(BinaryKind::Add, count, 1.0), dimensions_from(emit, x, emit.rank(segments))});
  const Value all = scatter_into(emit, kind, empty_segment(emit, kind, emit.type(x)), shape,
                                 emit.unsqueeze(rows, {-1}), x);
  return {emit.slice(all, 0, 1, std::numeric_limits<int64_t>::max())};
}

template <ScatterKind kKind>
Values unsorted_segments(const Layer& layer) {
  return combine_segments(layer, kKind, as_list(layer.emit, layer.input(2)));
}

Values segment_sum(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value segments = emit.concatenate({emit.integers({-1}), as_list(emit, layer.input(1))});
  const Value last = emit.reduce(ReduceKind::Max, segments, {0}, true);
  return combine_segments(layer, ScatterKind::Add, emit.binary(BinaryKind::Add, last, 1.0));
}

/// No shape depends on where the update goes, so a cache that is filled step by step needs one
/// plan.
Values update_slice(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  const Value update = convert(emit, layer.input(1), emit.info(x));
  if (emit.rank(x) != emit.rank(update)) {
    invalid("{} can't update {}", to_string(emit.shape(update)), to_string(emit.shape(x)));
  }
  const auto is_whole = [&](int axis) {
    return emit.shape(x)[axis] != kDynamic && emit.shape(x)[axis] == emit.shape(update)[axis];
  };
  int indexed = emit.rank(x);
  while (indexed > 0 && is_whole(indexed - 1)) --indexed;
  if (indexed == 0) return {update};
  const Value starts = as_list(emit, layer.input(2));
  const Value grid =
      emit.concatenate({emit.slice(emit.shape_of(update), 0, 0, indexed), emit.integers({1})});
  Values coordinates;
  for (int axis = 0; axis < indexed; ++axis) {
    const Value size = emit.dimension(update, axis);
    const Value last = emit.binary(BinaryKind::Subtract, emit.dimension(x, axis), size);
    const Value wanted =
        emit.binary(BinaryKind::Minimum, take(emit, starts, emit.integers({axis})), last);
    const Value start = emit.binary(BinaryKind::Maximum, wanted, 0.0);
    const Value positions = emit.binary(BinaryKind::Add, count_to(emit, size), start);
    coordinates.push_back(
        emit.add(op::Broadcast{}, {along(emit, positions, axis, indexed + 1), grid}));
  }
  return {emit.add(op::ScatterNd{}, {x, emit.concatenate(coordinates, -1), update})};
}

Values one_hot(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value indices = emit.cast(indices_of(layer, 0), DataType::Int64);
  const int rank = emit.rank(indices) + 1;
  const int axis = ops::normalize_axis(layer.attributes.axis, rank);
  const Value classes = along(emit, count_to(emit, layer.input(1)), axis, rank);
  const Value is_hot = emit.compare(CompareKind::Equal, emit.unsqueeze(indices, {axis}), classes);
  const Value on = as_scalar(emit, real(emit, layer.input(2)));
  return {emit.select(is_hot, on, as_scalar(emit, real(emit, layer.input(3))))};
}

Values matrix_diagonal(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  const Value size = emit.dimension(x, -1);
  const Value mask = identity_mask(emit, size, size);
  const Value rows = emit.unsqueeze(x, {-1});
  return {emit.select(mask, rows, scalar_like(emit, x, 0))};
}

Values set_diagonal(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  const Value diagonal = convert(emit, layer.input(1), emit.info(x));
  const Value rows = emit.dimension(x, -2);
  // The rows of a tall matrix that the diagonal doesn't reach can take any of its elements.
  const Value last = emit.binary(BinaryKind::Subtract, emit.dimension(diagonal, -1), 1.0);
  const Value picks = emit.binary(BinaryKind::Minimum, count_to(emit, rows), last);
  const Value by_row = emit.unsqueeze(take(emit, diagonal, picks, -1), {-1});
  return {emit.select(identity_mask(emit, rows, emit.dimension(x, -1)), by_row, x)};
}

Values reverse_sequence(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  const int rank = emit.rank(x);
  const int axis = ops::normalize_axis(layer.attributes.axis, rank);
  const int batch_axis = ops::normalize_axis(layer.attributes.batch_axis, rank);
  if (axis == batch_axis) invalid("\"{}\" has axis {} for both time and batch", layer.name, axis);
  const Value steps = along(emit, count_to(emit, emit.dimension(x, axis)), axis, rank);
  const Value lengths = along(emit, as_list(emit, layer.input(1)), batch_axis, rank);
  const Value mirrored =
      emit.binary(BinaryKind::Subtract, emit.binary(BinaryKind::Subtract, lengths, 1.0), steps);
  const Value picks = emit.select(emit.compare(CompareKind::Less, steps, lengths), mirrored, steps);
  return {emit.add(op::GatherElements{axis},
                   {x, emit.add(op::Broadcast{}, {picks, emit.shape_of(x)})})};
}

Values where(const Layer& layer) {
  return {layer.emit.add(op::NonZero{}, {real(layer.emit, layer.input(0))})};
}

Values unique(const Layer& layer) {
  const Values results = layer.emit.add_all(op::Unique{}, layer.exactly(1));
  return {results[0], results[2]};
}

/// Gives the chosen boxes' indices, their scores if suppression can be soft, and their number. The
/// lists are padded with zeros to the most that may be chosen.
template <bool kSoft>
Values suppress(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Values inputs = layer.exactly(kSoft ? 6 : 5);
  const Value most = as_list(emit, inputs[2]);
  inputs[0] = emit.unsqueeze(inputs[0], {0});
  inputs[1] = emit.unsqueeze(inputs[1], {0, 1});
  inputs[2] = most;
  // Given a sigma, even 0, an overlap that equals the threshold suppresses.
  if (!kSoft) inputs.push_back(emit.scalar(DataType::Float32, 0));
  const Values chosen = emit.add_all(op::NonMaxSuppression{}, inputs);
  const Value count = emit.dimension(chosen[1], 0);
  const Value places = emit.unsqueeze(count_to(emit, count), {1});
  const auto padded = [&](Value list) { return sum_into(emit, most, places, list); };
  Values results{padded(take(emit, chosen[0], emit.scalar(DataType::Int64, 2), 1))};
  if (kSoft) results.push_back(padded(chosen[1]));
  results.push_back(as_scalar(emit, count));
  return results;
}

constexpr Mapping kIndexingMappings[] = {
    {"GATHER", "Gather", gather},
    {"GATHER_ND", "GatherNd", gather_nd},
    {"EMBEDDING_LOOKUP", "Gather", embedding_lookup},
    {"EMBEDDING_LOOKUP_SPARSE", "Gather, Multiply, ScatterNd", embedding_lookup_sparse},
    {"SCATTER_ND", "ScatterNd", scatter_nd},
    {"SPARSE_TO_DENSE", "ScatterNd", sparse_to_dense},
    {"SEGMENT_SUM", "ScatterNd", segment_sum},
    {"UNSORTED_SEGMENT_SUM", "ScatterNd", unsorted_segments<ScatterKind::Add>},
    {"UNSORTED_SEGMENT_PROD", "ScatterNd", unsorted_segments<ScatterKind::Multiply>},
    {"UNSORTED_SEGMENT_MAX", "ScatterNd", unsorted_segments<ScatterKind::Max>},
    {"UNSORTED_SEGMENT_MIN", "ScatterNd", unsorted_segments<ScatterKind::Min>},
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
