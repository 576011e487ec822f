// Operators that pick or place elements by their indices.

#include "formats/onnx/blocked_weights.hpp"
#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;

void gather(SourceLayer& layer) {
  if (const Term rows = layer.axis(0) == 0 ? blocked_rows(layer) : layer.none()) {
    return layer.output(rows);
  }
  layer.output(layer.moved_input().gather(layer.input(1), layer.axis(0)));
}

void gather_elements(SourceLayer& layer) {
  layer.output(layer.moved_input().apply(op::GatherElements{layer.axis(0)}, {layer.input(1)}));
}

void gather_nd(SourceLayer& layer) {
  layer.output(
      layer.moved_input().apply(op::GatherNd{layer.axis(0, "batch_dims")}, {layer.input(1)}));
}

void array_feature_extractor(SourceLayer& layer) {
  const Term x = layer.ranked_input(0);
  layer.output((x.rank() == 1 ? x.unsqueeze({0}) : x).gather(layer.input(1).reshape({-1}), -1));
}

/// The mean of each element and its updates. `add(x, updates)` scatters by adding, and `pick(x)`
/// gathers what each update goes to.
Term scattered_mean(Term x, Term updates, const std::function<Term(Term, Term)>& add,
                    const std::function<Term(Term)>& pick) {
  using op::BinaryKind;
  const DataType type = x.type();
  if (type == DataType::Bool) invalid("bools have no mean");
  const DataType wide = is_float(type)             ? DataType::Float64
                        : type == DataType::UInt64 ? type
                                                   : DataType::Int64;
  x = x.cast(wide);
  updates = updates.cast(wide);
  const Term one = x.scalar(1);
  const Term counts = add(one.broadcast_to(x.dimensions()), one.broadcast_to(updates.dimensions()));
  if (is_float(type)) return (add(x, updates) / counts).cast(type);
  // Quotients and remainders are summed apart, so that nothing overflows.
  const auto sum_of = [&](BinaryKind part) {
    return add(x.binary(part, counts), updates.binary(part, pick(counts)));
  };
  return (sum_of(BinaryKind::FloorDivide) + sum_of(BinaryKind::FloorModulo) / counts).cast(type);
}

/// `gather` is the operator that undoes `scatter`.
template <typename Scatter>
void scatter_with(SourceLayer& layer, Scatter scatter, const Operator& gather) {
  using op::ScatterKind;
  constexpr std::array kKinds{ScatterKind::Replace, ScatterKind::Add, ScatterKind::Multiply,
                              ScatterKind::Max,     ScatterKind::Min, ScatterKind::Add};
  scatter.kind = kKinds[layer.choice("reduction", {"none", "add", "mul", "max", "min", "mean"})];
  const Term indices = layer.input(1);
  const auto apply = [&](Term x, Term updates) { return x.apply(scatter, {indices, updates}); };
  if (layer.string("reduction", "") != "mean") {
    return layer.output(apply(layer.input(0), layer.input(2)));
  }
  layer.output(scattered_mean(layer.input(0), layer.input(2), apply,
                              [&](Term x) { return x.apply(gather, {indices}); }));
}

void scatter_elements(SourceLayer& layer) {
  scatter_with(layer, op::ScatterElements{layer.axis(0)}, op::GatherElements{layer.axis(0)});
}

void scatter_nd(SourceLayer& layer) { scatter_with(layer, op::ScatterNd{}, op::GatherNd{}); }

void tensor_scatter(SourceLayer& layer) {
  const Term cache = layer.ranked_input(0);
  const Term update = layer.input(1).with_rank(cache.rank());
  const int axis = layer.axis(-2);
  Term places = update.dimension(axis).iota().along(cache, axis);
  if (layer.has_input(2)) places = places + layer.input(2).along(cache, 0);
  if (layer.choice("mode", {"linear", "circular"}) == 1) {
    places = places.binary(op::BinaryKind::FloorModulo, cache.dimension(axis));
  }
  layer.output(
      cache.apply(op::ScatterElements{axis}, {places.broadcast_to(update.dimensions()), update}));
}

void reverse_sequence(SourceLayer& layer) {
  const Term x = layer.ranked(layer.moved_input(), 0);
  const int time_axis = layer.bounded("time_axis", 0, 0, 1);
  const Term lengths = layer.input(1).along(x, layer.bounded("batch_axis", 1, 0, 1));
  const Term time = x.dimension(time_axis).iota().along(x, time_axis);
  const Term source = time.compare(CompareKind::Less, lengths).select(lengths - time - 1, time);
  layer.output(x.apply(op::GatherElements{time_axis}, {source.broadcast_to(x.dimensions())}));
}

void one_hot(SourceLayer& layer) {
  const Term depth = layer.input(1).cast(DataType::Int64).reshape({});
  const Term given = layer.input(0).cast(DataType::Int64);
  const int axis = layer.axis(-1);
  const Term index =
      given.compare(CompareKind::Less, 0).select(given + depth, given).unsqueeze({axis});
  const Term values = layer.input(2);
  layer.output(index.compare(CompareKind::Equal, depth.iota().along(index, axis))
                   .select(values.at(1), values.at(0)));
}

/// Which diagonal of the last two axes each element lies on.
Term diagonals(Term x) { return x.dimension(-1).iota() - x.dimension(-2).iota().unsqueeze({1}); }

void trilu(SourceLayer& layer) {
  layer.output(triangle(layer.input(0), layer.optional_input(1), layer.flag("upper", true)));
}

void eye_like(SourceLayer& layer) {
  const Term x = layer.input(0).with_rank(2);
  layer.output(diagonals(x)
                   .compare(CompareKind::Equal, layer.list({layer.integer("k", 0)}))
                   .cast(layer.data_type("dtype", x.type())));
}

void non_zero(SourceLayer& layer) {
  const Term x = layer.input(0);
  layer.output((x.shape() == Shape{} ? x.reshape({1}) : x).apply(op::NonZero{}).transpose({1, 0}));
}

/// The input, flattened unless there is an axis.
Term along_axis_or_flat(SourceLayer& layer) {
  return layer.has("axis") ? layer.input(0) : layer.input(0).reshape({-1});
}

void compress(SourceLayer& layer) {
  const Term kept = layer.input(1).with_rank(1).apply(op::NonZero{}).squeeze({1});
  layer.output(along_axis_or_flat(layer).gather(kept, layer.axis(0)));
}

void unique(SourceLayer& layer) {
  layer.outputs(layer.emitter().add_all(op::Unique{layer.axis(0), layer.flag("sorted", true)},
                                        {along_axis_or_flat(layer)}));
}

void non_max_suppression(SourceLayer& layer) {
  const auto single = [&](size_t index) {
    return layer.has_input(index) ? layer.input(index).reshape({}) : layer.none();
  };
  const Term most = layer.has_input(2) ? single(2) : layer.scalar(DataType::Int64, 0);
  layer.output(layer.input(0).apply(op::NonMaxSuppression{layer.flag("center_point_box")},
                                    {layer.input(1), most, single(3), single(4)}));
}

constexpr Lowering kIndexingLowerings[] = {
    {"Compress", compress, "NonZero, Gather"},
    {"EyeLike", eye_like, "Range, Compare"},
    {"Gather", gather, "Gather"},
    {"GatherElements", gather_elements, "GatherElements"},
    {"GatherND", gather_nd, "GatherNd"},
    {"NonMaxSuppression", non_max_suppression, "NonMaxSuppression"},
    {"NonZero", non_zero, "NonZero"},
    {"OneHot", one_hot, "Range, Compare, Select"},
    {"ReverseSequence", reverse_sequence, "GatherElements"},
    {"Scatter", scatter_elements, "ScatterElements"},
    {"ScatterElements", scatter_elements, "ScatterElements"},
    {"ScatterND", scatter_nd, "ScatterNd"},
    {"TensorScatter", tensor_scatter, "ScatterElements"},
    {"Trilu", trilu, "Range, Compare, Select"},
    {"Unique", unique, "Unique"},
    {"ai.onnx.ml.ArrayFeatureExtractor", array_feature_extractor, "Gather"},
};

}  // namespace

Term triangle(Term x, Term diagonal, bool upper) {
  return diagonals(x)
      .compare(upper ? CompareKind::GreaterEqual : CompareKind::LessEqual,
               diagonal ? diagonal.reshape({}) : x.list({0}))
      .select(x, x.scalar(0));
}

Family indexing_family() { return kIndexingLowerings; }

}  // namespace dunnock::onnx
