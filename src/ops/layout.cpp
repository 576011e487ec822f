#include "ops/copies.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

/// Nothing if it isn't known.
std::optional<std::vector<int64_t>> permutation_of(const Operand& listed, int rank) {
  if (!listed) {
    std::vector<int64_t> reversed(rank);
    for (int axis = 0; axis < rank; ++axis) reversed[axis] = rank - 1 - axis;
    return reversed;
  }
  std::optional<std::vector<int64_t>> axes = read_list(listed, "the permutation").values;
  if (!axes) return axes;
  axis_mask(*axes, rank);
  for (int64_t& axis : *axes) axis = normalize_axis(axis, rank);
  return axes;
}

/// The input's shape, where a list has an entry for each of its axes.
Shape shape_beside(const TensorInfo& x, const IntegerList& list, std::string_view what) {
  if (!x.shape.has_rank()) return dynamic_shape(list.length);
  merge(x.shape.rank(), list.length, what);
  return x.shape;
}

/// From a tensor with blocks in its space to one with them in its channels.
StridedCopy blocks_to_depth(const Shape& deep, int64_t block, bool channel_outermost) {
  const int64_t channels = deep[3] / (block * block);
  const int64_t row = deep[2] * block * channels;
  const int64_t step = channel_outermost ? 1 : channels;
  return {.axes = {{deep[0] * deep[1], block * row, deep[2] * deep[3]},
                   {deep[2], block * channels, deep[3]},
                   {block, row, block * step},
                   {block, channels, step},
                   {channels, 1, channel_outermost ? block * block : 1}}};
}

}  // namespace

const Traits kTransposeTraits{.inputs = {data("x"), optional(sizing("permutation"))}};

Outputs outputs_of(const op::Transpose&, const Call& call) {
  const Operand listed = call.inputs[1];
  const Shape input = listed ? shape_beside(call[0], read_list(listed, "the permutation"),
                                            "the rank and the permutation's length")
                             : call[0].shape;
  if (!input.has_rank()) return {moved(call[0], input)};
  const auto permutation = permutation_of(listed, input.rank());
  if (!permutation) return {moved(call[0], Shape::dynamic(input.rank()))};
  TensorInfo output{call[0].type, {}, call[0].quantization};
  for (const int64_t axis : *permutation) {
    if (output.quantization.per_axis() && axis == call[0].quantization.axis) {
      output.quantization.axis = output.shape.rank();
    }
    output.shape.push_back(input[static_cast<int>(axis)]);
  }
  return {output};
}

Copies copies_for(const op::Transpose&, const Operands& inputs, OutputInfos outputs) {
  const Shape& shape = outputs[0].shape;
  const std::vector<int64_t> permutation = *permutation_of(inputs[1], shape.rank());
  const Strides dense = strides_of(inputs[0]->shape);
  Strides from{};
  for (int axis = 0; axis < shape.rank(); ++axis) from[axis] = dense[permutation[axis]];
  return {box_copy(shape, from, strides_of(shape))};
}

const Traits kBroadcastTraits{.inputs = {data("x"), sizing("shape")}};

Outputs outputs_of(const op::Broadcast&, const Call& call) {
  return {moved(call[0], broadcast(call[0].shape, read_shape(call.inputs[1])))};
}

Copies copies_for(const op::Broadcast&, const Operands& inputs, OutputInfos outputs) {
  const Shape& shape = outputs[0].shape;
  return {box_copy(shape, broadcast_strides(inputs[0]->shape, shape.rank()), strides_of(shape))};
}

const Traits kTileTraits{.inputs = {data("x"), sizing("repeats")}};

Outputs outputs_of(const op::Tile&, const Call& call) {
  const IntegerList repeats = read_list(call.inputs[1], "the list of repeats");
  Shape shape = shape_beside(call[0], repeats, "the rank and the number of repeats");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t times = repeats.values ? (*repeats.values)[axis] : kDynamic;
    if (repeats.values && times < 0) invalid("axis {} can't be repeated {} times", axis, times);
    shape[axis] = multiply_sizes(shape[axis], times);
  }
  return {moved(call[0], shape)};
}

Copies copies_for(const op::Tile&, const Operands& inputs, OutputInfos outputs) {
  const Shape& input = inputs[0]->shape;
  const Strides to = strides_of(outputs[0].shape);
  StridedCopy copy = box_copy(input, strides_of(input), to);
  for (int axis = 0; axis < input.rank(); ++axis) {
    copy.axes.push_back({outputs[0].shape[axis] / input[axis], 0, input[axis] * to[axis]});
  }
  return {copy};
}

const Traits kSpaceToDepthTraits{.inputs = {data("x")}};

Outputs outputs_of(const op::SpaceToDepth& op, const Call& call) {
  require_range(op.block, 1, kMostSize, "the block");
  const Shape input = with_rank(call[0], 4, "the input");
  return {moved(call[0], {input[0], divide_size(input[1], op.block, "the height"),
                          divide_size(input[2], op.block, "the width"),
                          multiply_sizes(input[3], op.block * op.block)})};
}

Copies copies_for(const op::SpaceToDepth& op, const Operands&, OutputInfos outputs) {
  return {blocks_to_depth(outputs[0].shape, op.block, false)};
}

const Traits kDepthToSpaceTraits{.inputs = {data("x")}};

Outputs outputs_of(const op::DepthToSpace& op, const Call& call) {
  require_range(op.block, 1, kMostSize, "the block");
  const Shape input = with_rank(call[0], 4, "the input");
  return {moved(call[0],
                {input[0], multiply_sizes(input[1], op.block), multiply_sizes(input[2], op.block),
                 divide_size(input[3], op.block * op.block, "the number of channels")})};
}

Copies copies_for(const op::DepthToSpace& op, const Operands& inputs, OutputInfos) {
  StridedCopy copy = blocks_to_depth(inputs[0]->shape, op.block, op.channel_outermost);
  reverse(copy);
  return {copy};
}

}  // namespace dunnock::ops
