// Layers that compute shapes, or move the elements of one tensor.

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

Integers listed(const SourceLayer& layer) {
  return short_list(layer.settings<schema::Listed>().values());
}

void require_entries(const Integers& list, int64_t count, std::string_view what) {
  if (std::ssize(list) == count) return;
  unsupported("{} must have {} entries for this input, but has {}", what, count, list.size());
}

/// Between two ports even a view has to be copied, so that copy may as well be the layer's own.
Terms shown(const SourceLayer& layer, Term view) {
  return {layer.joins_ports ? copied(view) : view};
}

Terms shape(const SourceLayer& layer) {
  if (layer.outputs[0].declared) require_types(layer.result(), kInt32, "its output");
  return {at_least_vector(layer.x()).dimensions().cast(DataType::Int32)};
}

Terms rank(const SourceLayer& layer) {
  if (layer.outputs[0].declared) require_types(layer.result(), kInt32, "its output");
  return {layer.emit.scalar(DataType::Int32, at_least_vector(layer.x()).rank())};
}

/// A size of -1 takes whatever is left.
Terms reshape(const SourceLayer& layer) {
  Integers sizes = listed(layer);
  std::ranges::replace(sizes, std::numeric_limits<uint32_t>::max(), kDynamic);
  const Shape target(sizes);
  const Shape found = layer.x().shape();
  layer.require_shape(0, target);
  if (target.is_static() && found.is_static() && target.element_count() != found.element_count()) {
    unsupported("its input, {}, has {} elements, but its output, {}, has {}", to_string(found),
                found.element_count(), to_string(target), target.element_count());
  }
  return shown(layer, layer.x().reshape_to(sizes));
}

Integers permutation_of(const SourceLayer& layer) {
  Integers order = listed(layer);
  require_entries(order, layer.x().rank(), "its mapping");
  if (!std::ranges::is_permutation(order, ir::integers_from(0, layer.x().rank()))) {
    unsupported("its mapping must name each axis once");
  }
  return order;
}

Terms transpose(const SourceLayer& layer) { return {layer.x().transpose(permutation_of(layer))}; }

/// Its mapping says where each axis goes to, and not where each comes from.
Terms permute(const SourceLayer& layer) {
  const Integers places = permutation_of(layer);
  Integers order(places.size());
  for (int axis = 0; axis < std::ssize(places); ++axis) order[places[axis]] = axis;
  return {layer.x().transpose(order)};
}

Terms tile(const SourceLayer& layer) {
  const Term x = at_least_vector(layer.x());
  const Integers repeats = listed(layer);
  if (std::ssize(repeats) != x.rank()) {
    invalid("it has {} multiples, but its input is {}", repeats.size(), to_string(x.info()));
  }
  return {x.apply(op::Tile{}, {x.list(repeats)})};
}

Terms broadcast_to(const SourceLayer& layer) {
  const Integers sizes = listed(layer);
  const Term y = layer.x().broadcast_to(layer.x().list(sizes));
  if (!compatible(y.shape(), Shape(sizes))) {
    invalid("{} can't be broadcast to {}", to_string(layer.x().shape()), to_string(Shape(sizes)));
  }
  return {y};
}

Terms slice(const SourceLayer& layer) {
  const schema::SliceSettings& with = layer.settings<schema::Slice>();
  const Term x = layer.x();
  const Integers starts = short_list(with.begin());
  const Integers sizes = short_list(with.size());
  require_entries(starts, x.rank(), "its beginning");
  require_entries(sizes, x.rank(), "its size");
  return {box_of(x, starts, sizes)};
}

Terms strided_slice(const SourceLayer& layer) {
  const schema::StridedSliceSettings& with = layer.settings<schema::StridedSlice>();
  const Term x = layer.x();
  const auto bits = [](int32_t mask) { return static_cast<uint32_t>(mask); };
  const op::StridedSlice op{bits(with.begin_mask()), bits(with.end_mask()),
                            bits(with.ellipsis_mask()), bits(with.new_axis_mask()),
                            bits(with.shrink_axis_mask())};
  Integers begin = short_list(with.begin());
  const Integers end = short_list(with.end());
  const Integers strides = short_list(with.strides());
  const bool is_by_axis = (op.ellipsis_mask | op.new_axis_mask) == 0;
  require_entries(begin, is_by_axis ? x.rank() : std::ssize(begin), "its beginning");
  require_entries(end, std::ssize(begin), "its end");
  require_entries(strides, std::ssize(begin), "its strides");
  if (std::ranges::count(strides, 0) != 0) unsupported("a stride can't be 0");
  if (is_quantized(x.info()) && !same_encoding(x.info(), layer.result())) {
    unsupported("its input and output must have the same quantisation");
  }
  for (int axis = 0; is_by_axis && axis < x.rank(); ++axis) {
    if ((op.shrink_axis_mask >> axis & 1) != 0 &&
        (std::abs(begin[axis] - end[axis]) > 1 || strides[axis] < 0)) {
      invalid("axis {} is shrunk, so its slice must be one step forwards", axis);
    }
    // Unlike NumPy, Arm NN starts within the axis, and so takes an element of it.
    const int64_t size = x.size(axis);
    if (size > 0) begin[axis] = std::clamp(begin[axis], -size, size - 1);
  }
  const Term y = at_least_vector(x.apply(op, {x.list(begin), x.list(end), x.list(strides)}));
  const bool may_be_view = std::ranges::count(strides, 1) == std::ssize(strides);
  return may_be_view ? shown(layer, y) : Terms{y};
}

Terms reverse(const SourceLayer& layer) {
  const Term x = layer.x();
  require_types(layer.inputs[1].info(), kInt32, "its axes");
  const Term axes = layer.inputs[1].reshape_to({-1}).cast(DataType::Int64);
  std::optional<Integers> known = axes.integers();
  if (!known) return {formats::reversed(x, axes)};
  // An axis that is named twice is reversed once.
  for (int64_t& axis : *known) axis = ops::normalize_axis(axis, x.rank());
  std::ranges::sort(*known);
  known->erase(std::unique(known->begin(), known->end()), known->end());
  return {known->empty() ? x : formats::reversed(x, x.list(*known))};
}

/// For a quantised output, the value is a stored one.
Terms pad(const SourceLayer& layer) {
  const schema::PadSettings& with = layer.settings<schema::Pad>();
  const TensorInfo result = layer.result();
  const Term x = convert(layer.x(), result);
  const Integers pads = short_list(with.pads());
  require_entries(pads, int64_t{2} * x.rank(), "its list of pads");
  const op::Pad op{
      choose(with.mode(), {op::PadMode::Constant, op::PadMode::Reflect, op::PadMode::Symmetric})};
  const Term pairs = x.list(pads).reshape({x.rank(), 2});
  const float stored = is_quantized(result) ? std::round(with.value()) : with.value();
  const auto zero =
      static_cast<float>(is_quantized(result) ? result.quantization.zero_points[0] : 0);
  if (op.mode != op::PadMode::Constant || stored == zero) return {x.apply(op, {pairs})};
  const Term value = layer.emit.scalar(DataType::Float32, stored).cast(x.type());
  return {x.apply(op, {pairs, value.encoded(result.quantization)})};
}

Terms move_batch_blocks(const SourceLayer& layer, bool to_batch) {
  const schema::BatchBlockSettings& with = layer.settings<schema::BatchBlocks>();
  const Integers block = short_list(with.block());
  const Integers margins = short_list(with.margins());
  const int axes = static_cast<int>(block.size());
  if (axes < 1 || axes > 2 || std::ranges::min(block) < 1) {
    unsupported("its block must have one or two sizes, of at least 1");
  }
  require_entries(margins, int64_t{2} * axes, to_batch ? "its list of pads" : "its list of crops");
  const Term x = from_layout(of_rank(layer.x(), axes + 2), with.layout());
  for (size_t i = 0; to_batch && i < block.size(); ++i) {
    const int64_t size = x.size(static_cast<int>(i) + 1);
    const int64_t padded = size + margins[2 * i] + margins[2 * i + 1];
    if (size != kDynamic && padded % block[i] != 0) {
      unsupported("a block of {} doesn't divide a padded size of {}", block[i], padded);
    }
  }
  const Operator op = to_batch ? Operator(op::SpaceToBatch{}) : op::BatchToSpace{};
  return {
      to_layout(x.apply(op, {x.list(block), x.list(margins).reshape({axes, 2})}), with.layout())};
}

Terms space_to_batch(const SourceLayer& layer) { return move_batch_blocks(layer, true); }
Terms batch_to_space(const SourceLayer& layer) { return move_batch_blocks(layer, false); }

template <typename Op>
Terms move_depth_blocks(const SourceLayer& layer) {
  const schema::DepthBlockSettings& with = layer.settings<schema::DepthBlocks>();
  const Term x = from_layout(of_rank(layer.x(), 4), with.layout());
  return {to_layout(x.apply(Op{with.block()}), with.layout())};
}

Terms channel_shuffle(const SourceLayer& layer) {
  const schema::ShuffleSettings& with = layer.settings<schema::Shuffle>();
  const Term x = layer.x();
  const int axis = ops::normalize_axis(with.axis(), x.rank());
  const int64_t groups = with.groups();
  const int64_t size = x.fixed_size(axis);
  if (groups == 0 || size % groups != 0) {
    unsupported("{} channels can't be parted into {} groups", size, groups);
  }
  const Term parted =
      concatenate({x.dimensions(0, axis), x.list({groups, size / groups}), x.dimensions(axis + 1)});
  return {x.reshape_to(parted).with_rank(x.rank() + 1).move_axis(axis, axis + 1).shaped_like(x)};
}

Term indices_of(const SourceLayer& layer) {
  require_types(layer.inputs[1].info(), kInt32, "its indices");
  return layer.inputs[1];
}

Terms gather(const SourceLayer& layer) {
  return {layer.x().gather(indices_of(layer), layer.settings<schema::Gather>().axis())};
}

Terms gather_nd(const SourceLayer& layer) {
  return {layer.x().apply(op::GatherNd{}, {indices_of(layer)})};
}

/// Without an input to update, the first is the shape of one that holds zeros.
Terms scatter_nd(const SourceLayer& layer) {
  using op::ScatterKind;
  const schema::ScatterSettings& with = layer.settings<schema::Scatter>();
  if (with.has_axis()) unsupported("an axis isn't implemented, as in Arm NN");
  const ScatterKind kind =
      choose(with.function(), {ScatterKind::Replace, ScatterKind::Add, ScatterKind::Add,
                               ScatterKind::Max, ScatterKind::Min, ScatterKind::Multiply});
  Term updates = layer.inputs[2];
  const TensorInfo result = layer.outputs[0].declared.value_or(updates.info());
  require_types(updates.info(), kNumbers, "its updates");
  if (result.type != updates.type() || (with.has_input() && result.type != layer.x().type())) {
    unsupported("its input, updates and output must have one type");
  }
  updates = real(updates);
  if (with.function() == schema::ScatterFunction::Sub) updates = updates.unary(UnaryKind::Negate);
  const Term x = with.has_input() ? real(layer.x()) : updates.scalar(0).fill(layer.given_shape(0));
  return {convert(x.apply(op::ScatterNd{kind}, {indices_of(layer), updates}), result)};
}

constexpr Mapping kMovementMappings[] = {
    {Kind::Shape, shape, kAnyType, 1, Result::Own},
    {Kind::Rank, rank, kAnyType, 1, Result::Own},
    {Kind::Reshape, reshape, kMovable, 1, Result::Copied},
    {Kind::Transpose, transpose, kMovable, 1, Result::Copied},
    {Kind::Permute, permute, kMovable, 1, Result::Copied},
    {Kind::Tile, tile, kMovable},
    {Kind::BroadcastTo, broadcast_to, kAnyType},
    {Kind::Slice, slice, kMovable, 1, Result::Copied},
    {Kind::StridedSlice, strided_slice, kMovable, 1, Result::Copied},
    {Kind::ReverseV2, reverse, kMovable, 2},
    {Kind::Pad, pad, kMovable},
    {Kind::SpaceToBatchNd, space_to_batch, kReals | kUnscaled},
    {Kind::BatchToSpaceNd, batch_to_space, kReals | kUnscaled},
    {Kind::SpaceToDepth, move_depth_blocks<op::SpaceToDepth>, kReals | kUnscaled},
    {Kind::DepthToSpace, move_depth_blocks<op::DepthToSpace>, kReals | kUnscaled, 1,
     Result::Copied},
    {Kind::ChannelShuffle, channel_shuffle, kReals | kUnscaled},
    {Kind::Gather, gather, kMovable, 2},
    {Kind::GatherNd, gather_nd, kMovable, 2},
    {Kind::ScatterNd, scatter_nd, kNumbers, 3, Result::Own},
};

}  // namespace

std::span<const Mapping> movement_mappings() { return kMovementMappings; }

}  // namespace dunnock::armnn_file
