// Operators that compute shapes, or move elements without changing them.

#include <set>

#include "formats/tflite/chosen_axis.hpp"
#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

/// For operators whose inputs are the graph's.
template <typename Op, size_t kInputs>
Values direct(const SourceLayer& layer) {
  return {layer.emit.add(Op{}, layer.exactly(kInputs))};
}

/// The rank of the first input, less the axis that holds the parts of a complex number.
int rank_of(const SourceLayer& layer) {
  return layer.input(0).rank() - (layer.is_complex(0) ? 1 : 0);
}

/// Negative axes have to skip the axis that holds the parts of a complex number.
int axis_of(const SourceLayer& layer, int64_t axis) {
  if (axis < -kMaxRank || axis > kMaxRank) invalid("axis {} is out of range", axis);
  return static_cast<int>(axis < 0 && layer.is_complex(0) ? axis - 1 : axis);
}

/// A list with an entry for each axis, to which `entry` is added if the first input is complex.
Term covering_parts(const SourceLayer& layer, Term list, int64_t entry) {
  if (!layer.is_complex(0)) return list;
  return concatenate({as_list(list), layer.emit.integers({entry})});
}

Values shape(const SourceLayer& layer) {
  const Term dimensions = layer.input(0).dimensions();
  return {layer.is_complex(0) ? dimensions.slice(0, 0, -1) : dimensions};
}

Values rank(const SourceLayer& layer) {
  return {layer.emit.scalar(DataType::Int32, rank_of(layer))};
}

Values reshape(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  Term shape = layer.optional(1);
  const std::vector<int64_t>& stated = layer.attributes.dimensions;
  if (!shape || shape.shape().rank() > 1 || shape.shape() == Shape{} ||
      !(stated.empty() ? is_integer(shape.type()) : shape.type() == DataType::Int32)) {
    const bool is_scalar = stated == std::vector<int64_t>{0};
    shape = emit.integers(is_scalar ? std::vector<int64_t>{} : stated);
  }
  return {layer.input(0).reshape_to(covering_parts(layer, shape, 2))};
}

Values squeeze(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.input(0);
  std::set<int64_t> axes;  // LiteRT lets them repeat.
  for (const int64_t stated : layer.attributes.dimensions) {
    const int axis = axis_of(layer, stated);
    axes.insert(x.shape().has_rank() ? ops::normalize_axis(axis, x.rank()) : axis);
  }
  if (!axes.empty()) return {x.squeeze({axes.begin(), axes.end()})};
  return {emit.add(op::Squeeze{}, {x})};
}

Values expand_dimensions(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term axes = layer.is_complex(0) ? emit.integers({axis_of(layer, layer.constant_integer(1))})
                                        : as_list(layer.input(1));
  return {emit.add(op::Unsqueeze{}, {layer.input(0), axes})};
}

Values transpose(const SourceLayer& layer) {
  Term order = layer.emit.term(layer.exactly(2)[1]);
  if (layer.is_complex(0)) order = covering_parts(layer, order, rank_of(layer));
  return {layer.emit.add(op::Transpose{}, {layer.input(0), order})};
}

Values fill(const SourceLayer& layer) { return {layer.input(1).fill(layer.input(0))}; }

Values zeros_like(const SourceLayer& layer) {
  const Term x = layer.input(0);
  return {scalar_like(x, 0).fill(x.dimensions())};
}

Values range(const SourceLayer& layer) {
  Values scalars;
  for (const Term x : layer.emit.terms(layer.exactly(3))) scalars.push_back(x.reshape({}));
  return {layer.emit.add(op::Range{}, scalars)};
}

Values broadcast_arguments(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Terms shapes{as_list(layer.input(0)), as_list(layer.input(1))};
  const Term rank = shapes[0].dimension(0).binary(BinaryKind::Maximum, shapes[1].dimension(0));
  const auto widen = [&](Term shape) {
    const Term missing = rank - shape.dimension(0);
    return concatenate({emit.integers({1}).fill(missing), shape});
  };
  const Term left = widen(shapes[0]);
  const Term stretches = left.compare(CompareKind::Equal, emit.integers({1}));
  return {stretches.select(widen(shapes[1]), left)};
}

/// A size of -1 takes all the rest.
Values slice(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term starts = as_list(layer.input(1));
  const Term sizes = as_list(layer.input(2));
  const Term takes_rest = sizes.compare(CompareKind::Less, emit.integers({0}));
  const Term ends = starts + sizes;
  return {emit.add(op::Slice{},
                   {layer.input(0), starts, takes_rest.select(emit.integers({ir::kEnd}), ends)})};
}

Values strided_slice(const SourceLayer& layer) {
  if (layer.is_complex(0) && layer.attributes.slice.ellipsis_mask != 0) {
    unsupported("an ellipsis isn't implemented for complex numbers");
  }
  return {layer.emit.add(layer.attributes.slice, layer.exactly(4))};
}

Values reverse(const SourceLayer& layer) {
  return {formats::reversed(layer.input(0), as_list(layer.input(1)))};
}

/// All the inputs, with the output's quantisation.
Terms parts_of(const SourceLayer& layer) {
  Terms parts;
  for (size_t i = 0; i == 0 || i < layer.inputs.size(); ++i) {
    parts.push_back(convert(layer.input(i), layer.declared_output().info));
  }
  return parts;
}

Values concatenation(const SourceLayer& layer) {
  return {concatenate(parts_of(layer), axis_of(layer, layer.attributes.axis))};
}

Values pack(const SourceLayer& layer) {
  const int axis = axis_of(layer, layer.attributes.axis);
  return {stack(parts_of(layer), axis)};
}

/// The number of parts, which the options and the outputs have to agree on.
int64_t count_parts(const SourceLayer& layer) {
  const std::vector<int>& parts = layer.node.outputs;
  if (parts.empty() || std::ssize(parts) != layer.attributes.count) {
    invalid("\"{}\" is for {} parts, but has {}", layer.name, layer.attributes.count, parts.size());
  }
  return layer.attributes.count;
}

/// Parts of one size, where the graph's Split would let the last be smaller.
Values split_evenly(const SourceLayer& layer, Term x, int64_t stated_axis) {
  ir::Emitter& emit = layer.emit;
  const int axis = ops::normalize_axis(stated_axis, x.rank());
  const int64_t count = count_parts(layer);
  const int64_t size = x.shape()[axis];
  if (size != kDynamic && size % count != 0) {
    invalid("\"{}\" can't split {} into {} equal parts", layer.name, size, count);
  }
  return count == 1 ? Values{x} : emit.add_all(op::Split{axis, count}, {x});
}

Values split(const SourceLayer& layer) {
  if (layer.emit.graph().constant(layer.input(0)) == nullptr) {
    return split_along(layer.input(1), layer.input(0), count_parts(layer), layer.none());
  }
  return split_evenly(layer, layer.input(1), layer.constant_integer(0));
}

Values split_by_sizes(const SourceLayer& layer) {
  const int64_t count = count_parts(layer);
  if (layer.emit.graph().constant(layer.input(2)) == nullptr && !layer.is_complex(0)) {
    return split_along(layer.input(0), layer.input(2), count, layer.input(1));
  }
  const op::Split op{axis_of(layer, layer.constant_integer(2)), count};
  return layer.emit.add_all(op, {layer.input(0), layer.input(1)});
}

Values unpack(const SourceLayer& layer) {
  const int axis = axis_of(layer, layer.attributes.axis);
  Values parts = split_evenly(layer, layer.input(0), axis);
  for (Value& part : parts) part = layer.emit.term(part).squeeze({axis});
  return parts;
}

Values pad(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  Term value = layer.optional(2);
  if (value) {
    value = convert(value, layer.input(0).info()).reshape({});
  }
  return {emit.add(op::Pad{}, {layer.input(0), layer.input(1), value})};
}

Values mirror_pad(const SourceLayer& layer) {
  const auto mode = layer.attributes.repeat_edge ? op::PadMode::Symmetric : op::PadMode::Reflect;
  return {layer.emit.add(op::Pad{mode}, layer.exactly(2))};
}

template <typename Op>
Values move_blocks(const SourceLayer& layer) {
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
    {"CONCATENATION", "Concatenate", concatenation, true},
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
