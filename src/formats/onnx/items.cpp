#include "formats/onnx/items.hpp"

#include <algorithm>

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::ReduceKind;

constexpr int64_t kColumns = 1 + kMaxRank;

std::vector<Term> terms_of(SourceLayer& layer, const Listed& listed) {
  std::vector<Term> terms;
  terms.reserve(listed.values.size());
  for (const Value item : listed.values) terms.push_back(layer.term(item));
  return terms;
}

/// A table of one row.
Term row_of(Term dimensions) {
  return concatenate({dimensions.dimension(0), dimensions, dimensions.list(Integers(kMaxRank, 1))})
      .slice(0, 0, kColumns)
      .reshape({1, kColumns});
}

/// The dimensions in one row of a table, as a vector.
Term dimensions_in(Term row, const Shape& known) {
  const Term rank = known.has_rank() ? row.list({known.rank()}) : row.slice(0, 0, 1);
  return row.slice(0, row.list({1}), rank + 1);
}

/// Where each of these sizes starts, and then where the last ends.
Term bounds_of(Term sizes) { return running_sums(concatenate({sizes.list({0}), sizes})); }

/// Where item `index` starts among the elements, as int64[1]. It may be one past the last.
Term start_of(Term table, Term index) {
  const Term sizes = table.slice(1, 1, kEnd).reduce(ReduceKind::Product, {1}, false);
  return bounds_of(sizes).gather(index);
}

/// A position among `count`, as an int64[1] that isn't negative. One that is outside fails the run.
Term index_among(Term count, Term position) {
  return count.iota().gather(position ? position.reshape({1}) : count.list({-1}));
}

/// The same at load, for a list, if the position is known by then. It may lie `past_last`
/// beyond the last item.
std::optional<int64_t> known_index(const Listed* listed, Term position, int64_t past_last) {
  if (listed == nullptr) return std::nullopt;
  const int64_t size = std::ssize(listed->values);
  const int64_t last = size - 1 + past_last;
  const std::optional<Integers> given = position ? position.reshape({}).integers() : Integers{last};
  if (!given) return std::nullopt;
  const int64_t index = given->front() < 0 ? given->front() + size : given->front();
  if (index < 0 || index > last) {
    invalid("position {} is outside a sequence of {}", given->front(), size);
  }
  return index;
}

/// `x`, with `middle` in place of what lies from `start` to `end` of its first axis.
Term spliced(Term x, Term start, Term end, std::vector<Term> middle) {
  middle.insert(middle.begin(), x.slice(0, x.list({0}), start));
  middle.push_back(x.slice(0, end, x.list({kEnd})));
  return concatenate(middle);
}

/// Items of [rows, width] lie side by side in a matrix. Gives where each element of that matrix is
/// when they lie one after another.
Term places_side_by_side(Term rows, Term widths) {
  const Term bounds = bounds_of(widths);
  const Term columns = bounds.slice(0, -1, kEnd);
  const Term owners = runs_of(bounds.slice(0, 0, -1), columns);
  const Term starts = bounds.gather(owners);
  return starts * rows + (columns.iota() - starts) +
         rows.iota().unsqueeze({1}) * widths.gather(owners);
}

/// The table's first row, once it is checked that the others differ only where `may_differ` holds.
Term common_row(SourceLayer& layer, Term table, Term may_differ) {
  const Term first =
      layer.checked(table, table.dimension(0).compare(CompareKind::Greater, 0), "it is empty")
          .gather(table.scalar(0));
  return layer.checked(first,
                       table.compare(CompareKind::Equal, first).binary(BinaryKind::Or, may_differ),
                       "the shapes of its items differ");
}

Term concatenate_packed(SourceLayer& layer, const Packed& packed, int axis) {
  Shape known = packed.shape;
  const Term table = layer.term(packed.table);
  if (known.has_rank()) {
    axis = ops::normalize_axis(axis, known.rank());
    known[axis] = kDynamic;
  }
  const Term axes = dimensions_in(table.gather(table.scalar(0)), known).dimension(0).iota();
  const Term column = axes.gather(layer.list({axis})) + 1;
  const Term is_joined = layer.list({kColumns}).iota().compare(CompareKind::Equal, column);
  const Term first = common_row(layer, table, is_joined);
  const Term sizes = table.gather(column.reshape({}), 1);
  Term elements = layer.term(packed.elements);
  if (axis != 0) {
    const auto product = [&](Term from, Term to) {
      return first.slice(0, from, to).reduce(ReduceKind::Product, {0});
    };
    elements = elements.gather(places_side_by_side(
        product(layer.list({1}), column), sizes * product(column + 1, layer.list({kColumns}))));
  }
  const Term whole = is_joined.select(sizes.reduce(ReduceKind::Sum, {0}), first);
  return elements.reshape_to(dimensions_in(whole, known)).with_sizes(known);
}

Term stack_packed(SourceLayer& layer, const Packed& packed) {
  const Term table = layer.term(packed.table);
  const Term row = common_row(layer, table, layer.scalar(DataType::Bool, 0));
  const Term all =
      layer.term(packed.elements)
          .reshape_to(concatenate({table.dimension(0), dimensions_in(row, packed.shape)}));
  if (!packed.shape.has_rank()) return all;
  Shape known{kDynamic};
  for (const int64_t size : packed.shape) known.push_back(size);
  return all.with_sizes(known);
}

}  // namespace

size_t listed_count(const Items& items) {
  const auto* listed = std::get_if<Listed>(&items);
  return listed != nullptr ? listed->values.size() : 0;
}

std::optional<TensorInfo> item_info(SourceLayer& layer, const Items& items) {
  if (const auto* packed = std::get_if<Packed>(&items)) {
    return TensorInfo{layer.term(packed->elements).type(), packed->shape};
  }
  if (const auto* stacked = std::get_if<Stacked>(&items)) {
    TensorInfo info = layer.term(stacked->all).info();
    if (info.shape.has_rank())
      info.shape = Shape(std::span(info.shape.begin() + 1, info.shape.end()));
    return info;
  }
  std::optional<TensorInfo> info;
  for (const Term item : terms_of(layer, std::get<Listed>(items))) {
    info = either_item(info, item.info());
  }
  return info;
}

std::optional<TensorInfo> either_item(const std::optional<TensorInfo>& left,
                                      const std::optional<TensorInfo>& right) {
  if (!left || !right) return left ? left : right;
  if (left->type != right->type) {
    invalid("a sequence can't hold both {} and {}", to_string(left->type), to_string(right->type));
  }
  return TensorInfo{left->type, either(left->shape, right->shape)};
}

Packed pack(SourceLayer& layer, const Items& items) {
  if (const auto* packed = std::get_if<Packed>(&items)) return *packed;
  const std::optional<TensorInfo> info = item_info(layer, items);
  if (!info) {
    return {layer.constant(Tensor(std::get<Listed>(items).type, {0})),
            layer.constant(Tensor(DataType::Int64, {0, kColumns}))};
  }
  if (const auto* stacked = std::get_if<Stacked>(&items)) {
    const Term all = layer.term(stacked->all);
    const Term rows = concatenate({all.dimension(0), layer.list({1})});
    return {all.reshape({-1}), row_of(all.dimensions(1)).broadcast_to(rows), info->shape};
  }
  std::vector<Term> elements;
  std::vector<Term> rows;
  for (const Term item : terms_of(layer, std::get<Listed>(items))) {
    elements.push_back(item.reshape({-1}));
    rows.push_back(row_of(item.dimensions()));
  }
  return {concatenate(elements), concatenate(rows), info->shape};
}

Packed cut(SourceLayer& layer, Term x, int axis, Term sizes) {
  const Term add_up = concatenate(
      {sizes.compare(CompareKind::GreaterEqual, 0),
       sizes.reduce(ReduceKind::Sum, {0}).compare(CompareKind::Equal, x.dimension(axis))});
  sizes = layer.checked(sizes, add_up, "the parts' sizes must add up to the axis");
  const Term table = layer.list({kColumns})
                         .iota()
                         .compare(CompareKind::Equal, axis + 1)
                         .select(sizes.unsqueeze({1}), row_of(x.dimensions()));
  Term elements = x.reshape({-1});
  if (axis != 0) {
    const Term places = places_side_by_side(x.count(0, axis), sizes * x.count(axis + 1));
    elements = elements.apply(op::ScatterElements{}, {places.reshape({-1}), elements});
  }
  Shape shape = x.shape();
  if (shape.has_rank()) shape[axis] = kDynamic;
  return {elements, table, shape};
}

Term length_of(SourceLayer& layer, const Items& items) {
  if (const auto* packed = std::get_if<Packed>(&items))
    return layer.term(packed->table).dimension(0);
  if (const auto* stacked = std::get_if<Stacked>(&items))
    return layer.term(stacked->all).dimension(0);
  return layer.list({static_cast<int64_t>(listed_count(items))});
}

Term item_at(SourceLayer& layer, const Items& items, Term position) {
  const auto* listed = std::get_if<Listed>(&items);
  if (const auto index = known_index(listed, position, 0))
    return layer.term(listed->values[*index]);
  const std::optional<TensorInfo> info = item_info(layer, items);
  if (std::holds_alternative<Stacked>(items) ||
      (listed != nullptr && info && info->shape.is_static())) {
    return stack_items(layer, items, 0).gather(position.reshape({}));
  }
  const Packed packed = pack(layer, items);
  const Term table = layer.term(packed.table);
  const Term index = index_among(table.dimension(0), position);
  return layer.term(packed.elements)
      .slice(0, start_of(table, index), start_of(table, index + 1))
      .reshape_to(dimensions_in(table.gather(index.reshape({})), packed.shape))
      .with_sizes(packed.shape);
}

Items inserted(SourceLayer& layer, const Items& items, Term item, Term position) {
  const auto* listed = std::get_if<Listed>(&items);
  if (const auto index = known_index(listed, position, 1)) {
    Listed longer{item.type(), listed->values};
    longer.values.insert(longer.values.begin() + *index, item);
    return longer;
  }
  const Packed packed = pack(layer, items);
  const Term elements = layer.term(packed.elements);
  const Term table = layer.term(packed.table);
  const Term flat = item.reshape({-1});
  const Term row = row_of(item.dimensions());
  const Shape shape = either_item(item_info(layer, items), item.info()).value_or(item.info()).shape;
  if (!position) return Packed{concatenate({elements, flat}), concatenate({table, row}), shape};
  // There is one place more than there are items, and -1 is the last but one.
  const Term place = position - position.compare(CompareKind::Less, 0).cast(position.type());
  const Term index = index_among(table.dimension(0) + 1, place);
  const Term start = start_of(table, index);
  return Packed{spliced(elements, start, start, {flat}), spliced(table, index, index, {row}),
                shape};
}

Items erased(SourceLayer& layer, const Items& items, Term position) {
  const auto* listed = std::get_if<Listed>(&items);
  if (const auto index = known_index(listed, position, 0)) {
    Listed shorter = *listed;
    shorter.values.erase(shorter.values.begin() + *index);
    return shorter;
  }
  const Packed packed = pack(layer, items);
  const Term table = layer.term(packed.table);
  const Term index = index_among(table.dimension(0), position);
  return Packed{
      spliced(layer.term(packed.elements), start_of(table, index), start_of(table, index + 1), {}),
      spliced(table, index, index + 1, {}), packed.shape};
}

Term stack_items(SourceLayer& layer, const Items& items, int axis) {
  if (const auto* listed = std::get_if<Listed>(&items))
    return stack(terms_of(layer, *listed), axis);
  if (const auto* stacked = std::get_if<Stacked>(&items)) {
    return layer.term(stacked->all).move_axis(0, axis);
  }
  return stack_packed(layer, std::get<Packed>(items)).move_axis(0, axis);
}

Term concatenate_items(SourceLayer& layer, const Items& items, int axis) {
  if (const auto* listed = std::get_if<Listed>(&items)) {
    return concatenate(terms_of(layer, *listed), axis);
  }
  if (const auto* packed = std::get_if<Packed>(&items)) {
    return concatenate_packed(layer, *packed, axis);
  }
  const Term all = layer.term(std::get<Stacked>(items).all);
  const int first = ops::normalize_axis(axis, all.rank() - 1);
  const Term x = all.move_axis(0, first);
  return x.reshape_to(
      concatenate({x.dimensions(0, first), x.count(first, first + 2), x.dimensions(first + 2)}));
}

}  // namespace dunnock::onnx
