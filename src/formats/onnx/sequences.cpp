// Sequences and optionals, which exist only during the import. A sequence is a list of values, or,
// if its length is known only at run time, one tensor of its items, which must then be alike.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

std::vector<Value> items_of(Layer& layer) {
  std::optional<std::vector<Value>> items = layer.symbol(0).items;
  if (!items) invalid("its first input must be a sequence");
  if (layer.symbol(0).stacked != Value::None)
    unsupported("the sequence's length must be known at load");
  return *std::move(items);
}

std::vector<Term> terms_of(Layer& layer, const std::vector<Value>& items) {
  std::vector<Term> terms;
  terms.reserve(items.size());
  for (const Value item : items) terms.push_back(layer.term(item));
  return terms;
}

Term stacked_items(Layer& layer) { return layer.term(layer.symbol(0).stacked); }

void output_items(Layer& layer, std::vector<Value> items) {
  layer.output_symbol({.items = std::move(items)});
}

/// A position from 0 to `last`, which is the default.
int64_t read_position(Layer& layer, size_t index, int64_t size, int64_t last) {
  const std::optional<Integers> given =
      layer.has_input(index) ? layer.input(index).reshape({}).integers() : Integers{last};
  if (!given) unsupported("a position in a sequence must be a constant");
  const int64_t position = given->front() < 0 ? given->front() + size : given->front();
  if (position < 0 || position > last) {
    invalid("position {} is outside a sequence of {}", given->front(), size);
  }
  return position;
}

void construct(Layer& layer) {
  layer.accept("dtype");
  std::vector<Value> items;
  for (size_t i = 0; i < layer.input_count(); ++i) items.push_back(layer.input(i));
  output_items(layer, items);
}

void at(Layer& layer) {
  if (const Term all = stacked_items(layer))
    return layer.output(all.gather(layer.input(1).reshape({})));
  const std::vector<Value> items = items_of(layer);
  const Term position = layer.input(1).reshape({});
  const auto is_like_first = [&](Value item) {
    return layer.term(item).shape() == layer.term(items[0]).shape();
  };
  if (!position.constant() && std::ranges::all_of(items, is_like_first)) {
    return layer.output(stack(terms_of(layer, items)).gather(position));
  }
  layer.output(items[read_position(layer, 1, std::ssize(items), std::ssize(items) - 1)]);
}

void insert(Layer& layer) {
  std::vector<Value> items = items_of(layer);
  items.insert(items.begin() + read_position(layer, 2, std::ssize(items), std::ssize(items)),
               layer.input(1));
  output_items(layer, items);
}

void erase(Layer& layer) {
  std::vector<Value> items = items_of(layer);
  items.erase(items.begin() + read_position(layer, 1, std::ssize(items), std::ssize(items) - 1));
  output_items(layer, items);
}

void length(Layer& layer) {
  if (const Term all = stacked_items(layer)) return layer.output(all.dimension(0).reshape({}));
  layer.output(layer.scalar(DataType::Int64, static_cast<double>(items_of(layer).size())));
}

void concat(Layer& layer) {
  const int axis = layer.axis(std::nullopt);
  const bool stacks = layer.flag("new_axis");
  if (const Term all = stacked_items(layer)) {
    if (stacks) return layer.output(all.move_axis(0, axis));
    const int first = ops::normalize_axis(axis, all.rank() - 1);
    const Term x = all.move_axis(0, first);
    return layer.output(x.reshape_to(
        concatenate({x.dimensions(0, first), x.count(first, first + 2), x.dimensions(first + 2)})));
  }
  const std::vector<Term> parts = terms_of(layer, items_of(layer));
  layer.output(stacks ? stack(parts, axis) : concatenate(parts, axis));
}

void split(Layer& layer) {
  const Term x = layer.input(0);
  const int axis = layer.axis(0);
  const Term sizes = layer.optional_input(1);
  const bool keeps_axis = layer.flag("keepdims", true) || sizes;
  if (sizes && sizes.rank() == 1) {
    return output_items(layer,
                        layer.emitter().add_all(op::Split{axis, sizes.fixed_size(0)}, {x, sizes}));
  }
  const std::optional<Integers> step = sizes ? sizes.with_rank(0).integers() : Integers{1};
  if (!step) unsupported("the size of the parts must be a constant");
  if (step->front() < 1) invalid("the parts can't have a size of {}", step->front());
  if (x.size(axis) == kDynamic && step->front() == 1) {
    const Term all = x.move_axis(axis, 0);
    const Term parts = keeps_axis ? all.unsqueeze({ops::normalize_axis(axis, x.rank()) + 1}) : all;
    return layer.output_symbol({.items = std::vector<Value>(), .stacked = parts});
  }
  constexpr int64_t kMostParts = 1 << 16;
  if (x.fixed_size(axis) / step->front() > kMostParts) {
    unsupported("it would make over {} parts", kMostParts);
  }
  std::vector<Value> items;
  for (int64_t start = 0; start < x.fixed_size(axis); start = checked_add(start, step->front())) {
    items.push_back(keeps_axis ? x.slice(axis, start, checked_add(start, step->front()))
                               : x.at(start, axis));
  }
  output_items(layer, items);
}

void pass_on(Layer& layer) { layer.output_symbol(layer.symbol(0)); }

void make_optional(Layer& layer) {
  layer.accept("type");
  if (!layer.has_input(0)) unsupported("an empty optional isn't implemented");
  pass_on(layer);
}

void has_element(Layer& layer) { layer.output(layer.scalar(DataType::Bool, layer.has_input(0))); }

constexpr Lowering kLowerings[] = {
    {"ConcatFromSequence", concat, "Concatenate"},
    {"Optional", make_optional, "nothing"},
    {"OptionalGetElement", pass_on, "nothing"},
    {"OptionalHasElement", has_element, "a constant"},
    {"SequenceAt", at, "nothing"},
    {"SequenceConstruct", construct, "nothing"},
    {"SequenceEmpty", construct, "nothing"},
    {"SequenceErase", erase, "nothing"},
    {"SequenceInsert", insert, "nothing"},
    {"SequenceLength", length, "a constant"},
    {"SplitToSequence", split, "Split or Slice"},
};

}  // namespace

Family sequence_family() { return kLowerings; }

}  // namespace dunnock::onnx
