// Sequences and optionals, which exist only during the import.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

Items items_of(SourceLayer& layer) {
  std::optional<Items> items = layer.symbol(0).items;
  if (!items) invalid("its first input must be a sequence");
  return *std::move(items);
}

void output_items(SourceLayer& layer, Items items) {
  layer.output_symbol({.items = std::move(items)});
}

void construct(SourceLayer& layer) {
  Listed listed{layer.input(0).type()};
  for (size_t i = 0; i < layer.input_count(); ++i) listed.values.push_back(layer.input(i));
  output_items(layer, listed);
}

void empty(SourceLayer& layer) {
  output_items(layer, Listed{layer.data_type("dtype", DataType::Float32)});
}

void at(SourceLayer& layer) { layer.output(item_at(layer, items_of(layer), layer.input(1))); }

void insert(SourceLayer& layer) {
  output_items(layer, inserted(layer, items_of(layer), layer.input(1), layer.optional_input(2)));
}

void erase(SourceLayer& layer) {
  output_items(layer, erased(layer, items_of(layer), layer.optional_input(1)));
}

void length(SourceLayer& layer) { layer.output(length_of(layer, items_of(layer)).reshape({})); }

void concat_from_sequence(SourceLayer& layer) {
  const auto join = layer.flag("new_axis") ? stack_items : concatenate_items;
  layer.output(join(layer, items_of(layer), layer.axis(std::nullopt)));
}

Items parts_of_sizes(SourceLayer& layer, Term x, int axis, Term sizes) {
  const int64_t count = sizes.size(0);
  if (count < 1 || count > kMostListed) return cut(layer, x, axis, sizes);
  return Listed{x.type(), layer.emitter().add_all(op::Split{axis, count}, {x, sizes})};
}

/// The last part may be smaller. Parts of 1 lose the axis unless `keeps_axis`.
Items parts_of_step(SourceLayer& layer, Term x, int axis, Term step, bool keeps_axis) {
  step = layer.checked(step, step.compare(op::CompareKind::Greater, 0),
                       "the parts' size must be positive");
  const int64_t size = x.size(axis);
  const std::optional<Integers> known = step.integers();
  if (known && size != kDynamic && size / known->front() <= kMostListed) {
    Listed listed{x.type()};
    for (int64_t start = 0; start < size; start = checked_add(start, known->front())) {
      listed.values.push_back(keeps_axis ? x.slice(axis, start, checked_add(start, known->front()))
                                         : x.at(start, axis));
    }
    return listed;
  }
  if (step.number() == 1) {
    const Term all = x.move_axis(axis, 0);
    return Stacked{keeps_axis ? all.unsqueeze({axis + 1}) : all};
  }
  const Term whole = x.dimension(axis).reshape({});
  const Term starts = step.scalar(0).apply(op::Range{}, {whole, step});
  return cut(layer, x, axis, (whole - starts).binary(op::BinaryKind::Minimum, step));
}

void split_to_sequence(SourceLayer& layer) {
  const Term x = layer.axis(0) < 0 ? layer.ranked_input(0) : layer.input(0);
  const int axis =
      x.shape().has_rank() ? ops::normalize_axis(layer.axis(0), x.rank()) : layer.axis(0);
  const bool keeps_axis = layer.flag("keepdims", true) || layer.has_input(1);
  const Term sizes = layer.has_input(1) ? layer.ranked_input(1).cast(DataType::Int64)
                                        : layer.scalar(DataType::Int64, 1);
  output_items(layer, sizes.rank() == 1
                          ? parts_of_sizes(layer, x, axis, sizes)
                          : parts_of_step(layer, x, axis, sizes.with_rank(0), keeps_axis));
}

void pass_on(SourceLayer& layer) { layer.output_symbol(layer.symbol(0)); }

void make_optional(SourceLayer& layer) {
  layer.accept("type");
  if (!layer.has_input(0)) unsupported("an empty optional isn't implemented");
  pass_on(layer);
}

void has_element(SourceLayer& layer) {
  layer.output(layer.scalar(DataType::Bool, layer.has_input(0)));
}

constexpr Lowering kSequenceLowerings[] = {
    {"ConcatFromSequence", concat_from_sequence, "Concatenate"},
    {"Optional", make_optional, "nothing"},
    {"OptionalGetElement", pass_on, "nothing"},
    {"OptionalHasElement", has_element, "a constant"},
    {"SequenceAt", at, "nothing, Gather or Slice"},
    {"SequenceConstruct", construct, "nothing"},
    {"SequenceEmpty", empty, "nothing"},
    {"SequenceErase", erase, "nothing, or Slice and Concatenate"},
    {"SequenceInsert", insert, "nothing, or Slice and Concatenate"},
    {"SequenceLength", length, "a constant, or ShapeOf"},
    {"SplitToSequence", split_to_sequence, "Split or Slice"},
};

}  // namespace

Family sequence_family() { return kSequenceLowerings; }

}  // namespace dunnock::onnx
