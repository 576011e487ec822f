// Operators that move elements without looking at them.

#include <algorithm>

#include "formats/onnx/families.hpp"
#include "formats/onnx/quantization.hpp"

namespace dunnock::onnx {
namespace {

void reshape(SourceLayer& layer) {
  const Term shape = layer.list_input(1, "shape");
  const std::optional<Integers> known = shape.integers();
  const bool may_keep = !layer.flag("allowzero") && (!known || std::ranges::count(*known, 0) > 0);
  layer.output(layer.moved_input().apply(op::Reshape{may_keep}, {shape}));
}

void flatten(SourceLayer& layer) {
  const Term x = layer.moved_input();
  const int axis = layer.axis(1);
  if (x.shape().has_rank() && std::abs(axis) > x.rank()) {
    invalid("axis {} is outside {}", axis, to_string(x.info()));
  }
  layer.output(x.flatten(axis));
}

void squeeze(SourceLayer& layer) {
  const Term axes = layer.list_input(1, "axes");
  const bool all = !axes || axes.shape().element_count() == 0;
  layer.output(layer.moved_input().apply(op::Squeeze{}, {all ? layer.none() : axes}));
}

void unsqueeze(SourceLayer& layer) {
  const Term axes = layer.list_input(1, "axes");
  layer.output(layer.moved_input().apply(op::Unsqueeze{},
                                         {axes.shape() == Shape{} ? axes.reshape({1}) : axes}));
}

void transpose(SourceLayer& layer) {
  const Integers order = layer.integers("perm");
  const Term permutation = order.empty() ? layer.none() : layer.list(order);
  // Unlike the other moves, this one can follow a scale for each channel.
  const Term x = layer.quantized_input(0) ? layer.quantized_input(0) : layer.moved_input();
  layer.output(x.apply(op::Transpose{}, {permutation}));
}

void slice(SourceLayer& layer) {
  layer.output(layer.moved_input().apply(
      op::Slice{}, {layer.list_input(1, "starts"), layer.list_input(2, "ends"),
                    layer.list_input(3, "axes"), layer.optional_input(4)}));
}

void concat(SourceLayer& layer) {
  const int axis = layer.axis(layer.opset() < 4 ? std::optional(1) : std::nullopt);
  const Symbol first = layer.symbol(0);
  const TensorInfo encoding = layer.term(first.value).info();
  bool alike = !encoding.quantization.per_axis();
  bool any_quantized = false;
  for (size_t i = 0; i < layer.input_count(); ++i) {
    alike &= layer.symbol(i).is_dequantized == first.is_dequantized &&
             same_encoding(layer.term(layer.symbol(i).value).info(), encoding);
    any_quantized |= layer.symbol(i).is_dequantized;
  }
  // Requantising the parts leaves alone those that have the right encoding already.
  const std::optional<TensorInfo> target = any_quantized ? layer.destination() : std::nullopt;
  std::vector<Term> parts;
  for (size_t i = 0; i < layer.input_count(); ++i) {
    if (target) {
      parts.push_back(quantize(layer, layer.symbol(i), *target));
    } else if (alike) {
      parts.push_back(i == 0 ? layer.moved_input() : layer.term(layer.symbol(i).value));
    } else {
      parts.push_back(layer.input(i));
    }
  }
  layer.output(concatenate(parts, axis));
}

void split(SourceLayer& layer) {
  const auto count = static_cast<int64_t>(layer.output_count());
  if (layer.integer("num_outputs", count) != count) {
    invalid("num_outputs is {}, but it has {} outputs", layer.integer("num_outputs"), count);
  }
  std::vector<Value> inputs{layer.moved_input()};
  const Term sizes = layer.list_input(1, "split");
  if (sizes && sizes.shape().element_count() != 0) inputs.push_back(sizes);
  layer.outputs(layer.emitter().add_all(op::Split{layer.axis(0), count}, inputs));
}

void pad(SourceLayer& layer) {
  constexpr std::array kModes{op::PadMode::Constant, op::PadMode::Edge, op::PadMode::Reflect,
                              op::PadMode::Wrap};
  const op::PadMode mode = kModes[layer.choice("mode", {"constant", "edge", "reflect", "wrap"})];
  const Term stored = layer.quantized_input(2);
  const bool is_zero = stored && stored.number() == stored.info().quantization.zero_points[0];
  Term value = is_zero ? layer.none() : layer.optional_input(2);
  if (layer.has("value")) value = layer.input(0).scalar(layer.real("value", 0));
  if (value && (mode != op::PadMode::Constant || value.number() == 0 ||
                value.shape().element_count() == 0)) {
    value = layer.none();
  }
  // The graph's default is a real zero, which isn't a stored zero.
  const bool moves = mode != op::PadMode::Constant || (!value && layer.symbol(0).is_dequantized);
  const Term x = moves ? layer.moved_input() : layer.input(0);
  const Term pads = layer.list_input(1, layer.has("paddings") ? "paddings" : "pads")
                        .reshape({2, -1})
                        .transpose({1, 0});
  if (value) value = value.reshape({});
  const Term y = layer.has_input(3) ? pad_axes(x, layer.input(3), pads, mode, value)
                                    : x.apply(op::Pad{mode}, {pads, value});
  if (moves) return layer.output(y);
  layer.output_symbol({.value = y, .narrow_type = layer.symbol(0).narrow_type});
}

void center_crop_pad(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term axes = layer.has("axes") ? layer.list(layer.integers("axes")) : x.axes();
  const Term growth = layer.input(1).cast(DataType::Int64) - x.dimensions().gather(axes);
  const Term before = growth / 2;
  layer.output(
      pad_axes(x, axes, stack({before, growth - before}, 1), op::PadMode::Constant, layer.none()));
}

void depth_to_space(SourceLayer& layer) {
  const op::DepthToSpace op{layer.integer("blocksize"), layer.choice("mode", {"DCR", "CRD"}) == 1};
  layer.output(layer.moved_input().with_rank(4).channels_last().apply(op).channels_first());
}

void space_to_depth(SourceLayer& layer) {
  const op::SpaceToDepth op{layer.integer("blocksize")};
  Term y = layer.moved_input().with_rank(4).channels_last().apply(op);
  if (layer.choice("mode", {"DCR", "CRD"}) == 1) {
    const int64_t block = checked_multiply(op.block, op.block);
    y = y.reshape({0, 0, 0, block, -1}).move_axis(3, 4).shaped_like(y);
  }
  layer.output(y.channels_first());
}

constexpr Lowering kMovementLowerings[] = {
    {"CenterCropPad", center_crop_pad, "Pad"},
    {"Concat", concat, "Concatenate"},
    {"DepthToSpace", depth_to_space, "DepthToSpace"},
    {"DynamicSlice", slice, "Slice"},
    {"Expand",
     [](SourceLayer& layer) { layer.output(layer.moved_input().broadcast_to(layer.input(1))); },
     "Broadcast"},
    {"Flatten", flatten, "Reshape"},
    {"Identity", [](SourceLayer& layer) { layer.output_symbol(layer.symbol(0)); }, "nothing"},
    {"Pad", pad, "Pad"},
    {"Reshape", reshape, "Reshape"},
    {"Slice", slice, "Slice"},
    {"SpaceToDepth", space_to_depth, "SpaceToDepth"},
    {"Split", split, "Split"},
    {"Squeeze", squeeze, "Squeeze"},
    {"Tile",
     [](SourceLayer& layer) {
       layer.output(layer.moved_input().apply(op::Tile{}, {layer.input(1)}));
     },
     "Tile"},
    {"Transpose", transpose, "Transpose"},
    {"Unsqueeze", unsqueeze, "Unsqueeze"},
};

}  // namespace

Term pad_axes(Term x, Term axes, Term pads, op::PadMode mode, Term value) {
  const Term rank = x.shape().has_rank() ? x.list({x.rank()}) : x.dimensions().dimension(0);
  const Term none = pads.scalar(0).broadcast_to(concatenate({rank, x.list({2})}));
  const Term all = none.apply(op::ScatterNd{}, {axes.unsqueeze({1}), pads});
  return x.apply(op::Pad{mode}, {all, value});
}

Family movement_family() { return kMovementLowerings; }

}  // namespace dunnock::onnx
