#include <algorithm>

#include "core/elements.hpp"
#include "ops/copies.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

/// A part of one axis, as two loops. A copy is made of one piece from each axis.
struct AxisPiece {
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  CopyAxis inner{};
  CopyAxis outer{};
};
using AxisPieces = std::vector<AxisPiece>;

/// An axis of the output, as the pieces that come from the input and those that are filled.
struct PaddedAxis {
  AxisPieces kept{};
  AxisPieces filled{};
  AxisPieces whole{};  ///< Both together, in fewer pieces.
};

/// Adds a copy for each way to take one piece from each axis.
void add_combinations(Copies& copies, int input, const std::vector<AxisPieces>& axes,
                      bool is_fill) {
  constexpr size_t kMostCopies = 1 << 18;
  Copies made{{.input = input, .axes = {}}};
  for (const AxisPieces& pieces : axes) {
    if (made.size() * pieces.size() > kMostCopies) {
      fail(ErrorKind::Limit, "the padding falls into more than {} blocks", kMostCopies);
    }
    Copies longer;
    for (const StridedCopy& start : made) {
      for (AxisPiece piece : pieces) {
        if (piece.inner.size == 0 || piece.outer.size == 0) continue;
        if (is_fill) piece.from_offset = piece.inner.from_stride = piece.outer.from_stride = 0;
        StridedCopy& copy = longer.emplace_back(start);
        copy.from_offset += piece.from_offset;
        copy.to_offset += piece.to_offset;
        copy.axes.insert(copy.axes.end(), {piece.outer, piece.inner});
      }
    }
    made = std::move(longer);
  }
  copies.insert(copies.end(), made.begin(), made.end());
}

/// The input's part, then for each axis its margins, within the kept part of the axes before it.
Copies padded_copies(const std::vector<PaddedAxis>& axes, std::optional<int> fill) {
  std::vector<AxisPieces> choices;
  choices.reserve(axes.size());
  for (const PaddedAxis& axis : axes) choices.push_back(axis.kept);
  Copies copies;
  add_combinations(copies, 0, choices, false);
  for (size_t i = axes.size(); fill && i-- > 0;) {
    choices[i] = axes[i].filled;
    add_combinations(copies, *fill, choices, true);
    choices[i] = axes[i].whole;
  }
  return copies;
}

/// One axis of a Pad, once negative pads have cropped it.
struct PadAxis {
  int64_t first = 0;  ///< The first of the input's elements that are left.
  int64_t size = 0;   ///< How many are left.
  int64_t before = 0;
  int64_t output = 0;
  int64_t from_stride = 0;
  int64_t to_stride = 0;

  [[nodiscard]] AxisPiece piece(int64_t to, int64_t count, int64_t from, int64_t step) const {
    return {(first + from) * from_stride, to * to_stride, {count, step * from_stride, to_stride}};
  }
};

PadAxis cropped_axis(int64_t input, int64_t before, int64_t after) {
  const int64_t output = checked_add(checked_add(before, after), input);
  if (output < 0) invalid("pads of {} and {} crop more than a size of {}", before, after, input);
  const int64_t first = -std::clamp<int64_t>(before, -input, 0);
  const int64_t size = std::max<int64_t>(input - first + std::min<int64_t>(after, 0), 0);
  return {first, size, std::clamp<int64_t>(before, 0, output), output};
}

/// The output repeats with a period that is a rising run and, unless it wraps, a falling one.
AxisPieces periodic_pieces(op::PadMode mode, const PadAxis& axis) {
  const int64_t skip = mode == op::PadMode::Reflect ? 1 : 0;
  const int64_t period = mode == op::PadMode::Wrap ? axis.size : 2 * (axis.size - skip);
  AxisPieces pieces;
  const auto add_runs = [&](int64_t position, int64_t end, int64_t repeats) {
    while (position < end) {
      const int64_t phase = ((position - axis.before) % period + period) % period;
      const bool rising = phase < axis.size;
      const int64_t count = std::min((rising ? axis.size : period) - phase, end - position);
      pieces.push_back(
          axis.piece(position, count, rising ? phase : period - 1 + skip - phase, rising ? 1 : -1));
      if (repeats > 1) pieces.back().outer = {repeats, 0, period * axis.to_stride};
      position += count;
    }
  };
  const int64_t repeats = axis.output / period;
  if (repeats > 1) add_runs(0, period, repeats);
  add_runs(repeats > 1 ? repeats * period : 0, axis.output, 1);
  return pieces;
}

PaddedAxis pieces_of(op::PadMode mode, const PadAxis& axis) {
  const int64_t end = axis.before + axis.size;
  const AxisPiece middle = axis.piece(axis.before, axis.size, 0, 1);
  const AxisPiece head = axis.piece(0, axis.before, 0, 0);
  const AxisPiece tail = axis.piece(end, axis.output - end, axis.size - 1, 0);
  if (mode == op::PadMode::Constant) {
    return {{middle}, {head, tail}, {axis.piece(0, axis.output, 0, 0)}};
  }
  if (mode == op::PadMode::Edge || axis.size == 1 || axis.size == axis.output) {
    return {{head, middle, tail}};
  }
  return {periodic_pieces(mode, axis)};
}

/// A spatial axis, where padded position p lies at p / block along the same axis of the batched
/// tensor, and at p % block along a part of its batch axis.
struct BlockAxis {
  int64_t block = 1;
  int64_t space_stride = 0;
  int64_t row_stride = 0;
  int64_t phase_stride = 0;

  /// Adds the positions from `start` up to `end`, of which the first is the space's first.
  void add(AxisPieces& pieces, int64_t start, int64_t end) const {
    for (int64_t position = start; position < end;) {
      const int64_t phase = position % block;
      const int64_t width = std::min(block - phase, end - position);
      const int64_t rows = width == block ? (end - position) / block : 1;
      pieces.push_back({(position - start) * space_stride,
                        position / block * row_stride + phase * phase_stride,
                        {width, space_stride, phase_stride},
                        {rows, width * space_stride, row_stride}});
      position += rows * width;
    }
  }
};

/// From the plain tensor to the batched one.
Copies space_to_batch(const Shape& space, const Shape& batched, const Operands& inputs,
                      std::optional<int> fill) {
  const std::vector<int64_t> blocks = read_integers(*inputs[1].values);
  const std::vector<int64_t> margins = read_integers(*inputs[2].values);
  const Strides from = strides_of(space);
  const Strides to = strides_of(batched);
  std::vector<PaddedAxis> axes(space.rank());
  int64_t phase_stride = space[0] * to[0];
  for (int axis = space.rank() - 1; axis >= 0; --axis) {
    PaddedAxis& pieces = axes[axis];
    if (axis == 0 || axis > std::ssize(blocks)) {
      pieces.kept = pieces.whole = {{0, 0, {space[axis], from[axis], to[axis]}}};
      continue;
    }
    const BlockAxis blocked{blocks[axis - 1], from[axis], to[axis], phase_stride};
    const int64_t before = margins[2 * axis - 2];
    const int64_t padded = batched[axis] * blocked.block;
    blocked.add(pieces.kept, before, before + space[axis]);
    blocked.add(pieces.filled, 0, before);
    blocked.add(pieces.filled, before + space[axis], padded);
    blocked.add(pieces.whole, 0, padded);
    phase_stride *= blocked.block;
  }
  return padded_copies(axes, fill);
}

/// The output of SpaceToBatch or, if not `to_batch`, of BatchToSpace.
Shape blocked_shape(const Call& call, bool to_batch) {
  const IntegerList blocks = read_list(call.inputs[1], "the block");
  const IntegerList margins =
      read_pairs(call.inputs[2], to_batch ? "the list of pads" : "the list of crops");
  const int64_t count =
      merge(blocks.length, margins.length, "the numbers of block sizes and of margins");
  Shape shape = call[0].shape;
  if (!shape.has_rank()) return shape;
  if (count == kDynamic) return Shape::dynamic(shape.rank());
  require_range(count, 1, shape.rank() - 1, "the number of spatial axes");
  int64_t volume = 1;
  for (int i = 0; i < count; ++i) {
    int64_t& size = shape[i + 1];
    const int64_t block = blocks.values ? (*blocks.values)[i] : kDynamic;
    if (blocks.values) require_range(block, 1, kMostSize, "a block's size");
    volume = multiply_sizes(volume, block);
    if (!blocks.values || !margins.values) {
      size = kDynamic;
      continue;
    }
    int64_t margin = 0;
    for (const int64_t side : std::span(*margins.values).subspan(2 * i, 2)) {
      require_range(side, 0, kMostSize, to_batch ? "a pad" : "a crop");
      margin += side;
    }
    if (to_batch) {
      size = divide_size(add_sizes(size, margin), block, "a padded size");
    } else if (size != kDynamic) {
      size = checked_multiply(size, block);
      require_range(margin, 0, size, "what is cropped from an axis");
      size -= margin;
    }
  }
  shape[0] = to_batch || volume == kDynamic ? multiply_sizes(shape[0], volume)
                                            : divide_size(shape[0], volume, "the batch");
  return shape;
}

}  // namespace

const Traits kPadTraits{.inputs = {data("x"), sizing("pads"), optional(data("value"))}};

Outputs outputs_of(const op::Pad& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.mode, op::PadMode::Wrap, "the mode");
  if (call.inputs[2]) {
    require(call[2].type == x.type, call[2], "the value", to_string(x.type));
    if (is_quantized(call[2])) require_same_encoding(call[2], x, "the value");
    require_single(call[2], "the value");
  }
  const IntegerList pads = read_pairs(call.inputs[1], "the list of pads");
  Shape shape = x.shape.has_rank() ? x.shape : dynamic_shape(pads.length);
  if (shape.has_rank())
    merge(shape.rank(), pads.length, "the rank and the number of pairs of pads");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!pads.values || shape[axis] == kDynamic) {
      shape[axis] = kDynamic;
      continue;
    }
    const PadAxis padded =
        cropped_axis(shape[axis], (*pads.values)[2 * axis], (*pads.values)[2 * axis + 1]);
    if (op.mode != op::PadMode::Constant && padded.size == 0 && padded.output > 0) {
      invalid("axis {} has no elements from which to make its padding", axis);
    }
    shape[axis] = padded.output;
  }
  return {moved(x, shape)};
}

Copies copies_for(const op::Pad& op, const Operands& inputs, OutputInfos outputs) {
  const Shape& input = inputs[0]->shape;
  const std::vector<int64_t> pads = *read_pairs(inputs[1], "the list of pads").values;
  const Strides from = strides_of(input);
  const Strides to = strides_of(outputs[0].shape);
  std::vector<PaddedAxis> axes;
  for (int i = 0; i < input.rank(); ++i) {
    PadAxis axis = cropped_axis(input[i], pads[2 * i], pads[2 * i + 1]);
    axis.from_stride = from[i];
    axis.to_stride = to[i];
    axes.push_back(pieces_of(op.mode, axis));
  }
  return padded_copies(axes, inputs[2] ? 2 : kZeroSource);
}

const Traits kSpaceToBatchTraits{.inputs = {data("x"), sizing("block"), sizing("pads")}};

Outputs outputs_of(const op::SpaceToBatch&, const Call& call) {
  return {moved(call[0], blocked_shape(call, true))};
}

Copies copies_for(const op::SpaceToBatch&, const Operands& inputs, OutputInfos outputs) {
  return space_to_batch(inputs[0]->shape, outputs[0].shape, inputs, kZeroSource);
}

const Traits kBatchToSpaceTraits{.inputs = {data("x"), sizing("block"), sizing("crops")}};

Outputs outputs_of(const op::BatchToSpace&, const Call& call) {
  return {moved(call[0], blocked_shape(call, false))};
}

Copies copies_for(const op::BatchToSpace&, const Operands& inputs, OutputInfos outputs) {
  Copies copies = space_to_batch(outputs[0].shape, inputs[0]->shape, inputs, std::nullopt);
  std::ranges::for_each(copies, reverse);
  return copies;
}

}  // namespace dunnock::ops
