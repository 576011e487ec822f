// Operators that compute shapes, or move elements without changing them.

#include <limits>
#include <set>

#include "formats/tflite/chosen_axis.hpp"
#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

constexpr int64_t kPastTheEnd = std::numeric_limits<int64_t>::max();

/// For operators whose inputs are the graph's.
template <typename Op, size_t kInputs>
Values direct(const Layer& layer) {
  return {layer.emit.add(Op{}, layer.exactly(kInputs))};
}

/// The rank of the first input, less the axis that holds the parts of a complex number.
int rank_of(const Layer& layer) {
  return layer.emit.rank(layer.input(0)) - (layer.is_complex(0) ? 1 : 0);
}

/// Negative axes have to skip the axis that holds the parts of a complex number.
int axis_of(const Layer& layer, int64_t axis) {
  if (axis < -kMaxRank || axis > kMaxRank) invalid("axis {} is out of range", axis);
  return static_cast<int>(axis < 0 && layer.is_complex(0) ? axis - 1 : axis);
}

/// A list with an entry for each axis, to which `entry` is added if the first input is complex.
Value covering_parts(const Layer& layer, Value list, int64_t entry) {
  if (!layer.is_complex(0)) return list;
  return layer.emit.concatenate({as_list(layer.emit, list), layer.emit.integers({entry})});
}

Values shape(const Layer& layer) {
  const Value dimensions = layer.emit.shape_of(layer.input(0));
  return {layer.is_complex(0) ? layer.emit.slice(dimensions, 0, 0, -1) : dimensions};
}

Values rank(const Layer& layer) { return {layer.emit.scalar(DataType::Int32, rank_of(layer))}; }

Values reshape(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Value shape = layer.optional(1);
  const std::vector<int64_t>& stated = layer.attributes.dimensions;
  if (shape == Value::None || emit.shape(shape).rank() > 1 || emit.shape(shape) == Shape{} ||
      !(stated.empty() ? is_integer(emit.type(shape)) : emit.type(shape) == DataType::Int32)) {
    const bool is_scalar = stated == std::vector<int64_t>{0};
    shape = emit.integers(is_scalar ? std::vector<int64_t>{} : stated);
  }
  return {emit.reshape(layer.input(0), covering_parts(layer, shape, 2))};
}

Values squeeze(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  std::set<int64_t> axes;  // LiteRT lets them repeat.
  for (const int64_t stated : layer.attributes.dimensions) {
    const int axis = axis_of(layer, stated);
    axes.insert(emit.shape(x).has_rank() ? ops::normalize_axis(axis, emit.rank(x)) : axis);
  }
  if (!axes.empty()) return {emit.squeeze(x, {axes.begin(), axes.end()})};
  return {emit.add(op::Squeeze{}, {x})};
}

Values expand_dimensions(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value axes = layer.is_complex(0)
                         ? emit.integers({axis_of(layer, layer.constant_integer(1))})
                         : as_list(emit, layer.input(1));
  return {emit.add(op::Unsqueeze{}, {layer.input(0), axes})};
}

Values transpose(const Layer& layer) {
  Value order = layer.exactly(2)[1];
  if (layer.is_complex(0)) order = covering_parts(layer, order, rank_of(layer));
  return {layer.emit.add(op::Transpose{}, {layer.input(0), order})};
}

Values fill(const Layer& layer) { return {filled(layer.emit, layer.input(1), layer.input(0))}; }

Values zeros_like(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.input(0);
  return {filled(emit, scalar_like(emit, x, 0), emit.shape_of(x))};
}

Values range(const Layer& layer) {
  Values scalars;
  for (const Value x : layer.exactly(3)) scalars.push_back(as_scalar(layer.emit, x));
  return {layer.emit.add(op::Range{}, scalars)};
}

Values broadcast_arguments(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Values shapes{as_list(emit, layer.input(0)), as_list(emit, layer.input(1))};
  const Value rank =
      emit.binary(BinaryKind::Maximum, emit.dimension(shapes[0], 0), emit.dimension(shapes[1], 0));
  const auto widen = [&](Value shape) {
    const Value missing = emit.binary(BinaryKind::Subtract, rank, emit.dimension(shape, 0));
    return emit.concatenate({filled(emit, emit.integers({1}), missing), shape});
  };
  const Value left = widen(shapes[0]);
  const Value stretches = emit.compare(CompareKind::Equal, left, emit.integers({1}));
  return {emit.select(stretches, widen(shapes[1]), left)};
}

/// A size of -1 takes all the rest.
Values slice(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value starts = as_list(emit, layer.input(1));
  const Value sizes = as_list(emit, layer.input(2));
  const Value takes_rest = emit.compare(CompareKind::Less, sizes, emit.integers({0}));
  const Value ends = emit.binary(BinaryKind::Add, starts, sizes);
  return {emit.add(op::Slice{}, {layer.input(0), starts,
                                 emit.select(takes_rest, emit.integers({kPastTheEnd}), ends)})};
}

Values strided_slice(const Layer& layer) {
  if (layer.is_complex(0) && layer.attributes.slice.ellipsis_mask != 0) {
    unsupported("an ellipsis isn't implemented for complex numbers");
  }
  return {layer.emit.add(layer.attributes.slice, layer.exactly(4))};
}

Values reverse(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value axes = as_list(emit, layer.input(1));
  const auto each = [&](int64_t value) {
    return filled(emit, emit.integers({value}), emit.shape_of(axes));
  };
  return {emit.add(op::Slice{}, {layer.input(0), each(-1), each(-kPastTheEnd), axes, each(-1)})};
}

/// All the inputs, with the output's quantisation.
Values parts_of(const Layer& layer) {
  Values parts;
  for (size_t i = 0; i == 0 || i < layer.inputs.size(); ++i) {
    parts.push_back(convert(layer.emit, layer.input(i), layer.declared_output().info));
  }
  return parts;
}

Values concatenate(const Layer& layer) {
  return {layer.emit.concatenate(parts_of(layer), axis_of(layer, layer.attributes.axis))};
}

Values pack(const Layer& layer) {
  const int axis = axis_of(layer, layer.attributes.axis);
  Values parts = parts_of(layer);
  for (Value& part : parts) part = layer.emit.unsqueeze(part, {axis});
  return {layer.emit.concatenate(parts, axis)};
}

/// The number of parts, which the options and the outputs have to agree on.
int64_t count_parts(const Layer& layer) {
  const std::vector<int>& parts = layer.node.outputs;
  if (parts.empty() || std::ssize(parts) != layer.attributes.count) {
    invalid("\"{}\" is for {} parts, but has {}", layer.name, layer.attributes.count, parts.size());
  }
  return layer.attributes.count;
}

/// Parts of one size, where the graph's Split would let the last be smaller.
Values split_evenly(const Layer& layer, Value x, int64_t stated_axis) {
  ir::Emitter& emit = layer.emit;
  const int axis = ops::normalize_axis(stated_axis, emit.rank(x));
  const int64_t count = count_parts(layer);
  const int64_t size = emit.shape(x)[axis];
  if (size != kDynamic && size % count != 0) {
    invalid("\"{}\" can't split {} into {} equal parts", layer.name, size, count);
  }
  return count == 1 ? Values{x} : emit.add_all(op::Split{axis, count}, {x});
}

Values split(const Layer& layer) {
  if (layer.emit.graph().constant(layer.input(0)) == nullptr) {
    return split_along(layer.emit, layer.input(1), layer.input(0), count_parts(layer), Value::None);
  }
  return split_evenly(layer, layer.input(1), layer.constant_integer(0));
}

Values split_by_sizes(const Layer& layer) {
  const int64_t count = count_parts(layer);
  if (layer.emit.graph().constant(layer.input(2)) == nullptr && !layer.is_complex(0)) {
    return split_along(layer.emit, layer.input(0), layer.input(2), count, layer.input(1));
  }
  const op::Split op{axis_of(layer, layer.constant_integer(2)), count};
  return layer.emit.add_all(op, {layer.input(0), layer.input(1)});
}

Values unpack(const Layer& layer) {
  const int axis = axis_of(layer, layer.attributes.axis);
  Values parts = split_evenly(layer, layer.input(0), axis);
  for (Value& part : parts) part = layer.emit.squeeze(part, {axis});
  return parts;
}

Values pad(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  Value value = layer.optional(2);
  if (value != Value::None) {
    value = as_scalar(emit, convert(emit, value, emit.info(layer.input(0))));
  }
  return {emit.add(op::Pad{}, {layer.input(0), layer.input(1), value})};
}

Values mirror_pad(const Layer& layer) {
  const auto mode = layer.attributes.repeat_edge ? op::PadMode::Symmetric : op::PadMode::Reflect;
  return {layer.emit.add(op::Pad{mode}, layer.exactly(2))};
}

template <typename Op>
Values move_blocks(const Layer& layer) {
  return {layer.emit.add(Op{layer.attributes.count}, layer.exactly(1))};
}

constexpr Mapping kMovementMappings[] = {
    {"SHAPE", "ShapeOf", shape, true},
    {"RANK", "a constant", rank, true},
    {"RESHAPE", "Reshape", reshape, true},
    {"SQUEEZE", "Squeeze", squeeze, true},
    {"EXPAND_DIMS", "Unsqueeze", expand_dimensions, true},
    {"TRANSPOSE", "Transpose", transpose, true},
    {"BROADCAST_TO", "Broadcast", direct<op::Broadcast, 2>},
    {"BROADCAST_ARGS", "Concatenate, Select", broadcast_arguments},
    {"FILL", "Broadcast", fill},
    {"ZEROS_LIKE", "Broadcast", zeros_like, true},
    {"RANGE", "Range", range},
    {"TILE", "Tile", direct<op::Tile, 2>},
    {"SLICE", "Slice", slice, true},
    {"STRIDED_SLICE", "StridedSlice", strided_slice, true},
    {"REVERSE_V2", "Slice", reverse},
    {"CONCATENATION", "Concatenate", concatenate, true},
    {"PACK", "Unsqueeze, Concatenate", pack, true},
    {"SPLIT", "Split", split},
    {"SPLIT_V", "Split", split_by_sizes, true},
    {"UNPACK", "Split, Squeeze", unpack, true},
    {"PAD", "Pad", pad},
    {"PADV2", "Pad", pad},
    {"MIRROR_PAD", "Pad", mirror_pad},
    {"SPACE_TO_BATCH_ND", "SpaceToBatch", direct<op::SpaceToBatch, 3>},
    {"BATCH_TO_SPACE_ND", "BatchToSpace", direct<op::BatchToSpace, 3>},
    {"SPACE_TO_DEPTH", "SpaceToDepth", move_blocks<op::SpaceToDepth>},
    {"DEPTH_TO_SPACE", "DepthToSpace", move_blocks<op::DepthToSpace>},
};

}  // namespace

std::span<const Mapping> movement_mappings() { return kMovementMappings; }

}  // namespace dunnock::tflite
