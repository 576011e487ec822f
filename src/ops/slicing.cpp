#include <algorithm>
#include <bit>

#include "ops/copies.hpp"
#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

/// What a slice takes along one axis of its input.
struct AxisSlice {
  int64_t count = kDynamic;
  int64_t start = 0;
  int64_t step = 1;
};

struct Selection {
  std::array<AxisSlice, kMaxRank> runs{};
  Shape shape{};  ///< The output's.
};

/// Counts a negative position from the end, and clamps it as Python does.
int64_t clamp_position(int64_t position, int64_t size, int64_t step) {
  if (position < 0) position += size;
  return step > 0 ? std::clamp<int64_t>(position, 0, size)
                  : std::clamp<int64_t>(position, -1, size - 1);
}

/// For clamped positions.
AxisSlice run_between(int64_t start, int64_t end, int64_t step) {
  if (step > 0 ? end <= start : end >= start) return {0};
  const int64_t count = (end - start + (step > 0 ? -1 : 1)) / step + 1;
  return {count, start, count == 1 ? 1 : step};
}

void require_steps(const IntegerList& steps) {
  if (steps.values && std::ranges::count(*steps.values, 0) != 0) {
    invalid("a step can't be 0, but the steps are {}", list_text(*steps.values));
  }
}

Selection select(const op::Slice&, const Operands& inputs) {
  const Shape& input = inputs[0]->shape;
  const IntegerList starts = read_list(inputs[1], "the list of starts");
  const IntegerList ends = read_list(inputs[2], "the list of ends");
  IntegerList axes = inputs[3] ? read_list(inputs[3], "the list of axes") : IntegerList{};
  const IntegerList steps = inputs[4] ? read_list(inputs[4], "the list of steps") : IntegerList{};
  int64_t length = starts.length;
  for (const int64_t other : {ends.length, axes.length, steps.length}) {
    length = merge(length, other, "the numbers of starts, ends, axes and steps");
  }
  require_steps(steps);
  if (!input.has_rank()) return {.shape = input};
  if (length == kDynamic || (inputs[3] && !axes.values)) {
    return {.shape = Shape::dynamic(input.rank())};
  }
  require_range(length, 0, input.rank(), "the number of sliced axes");
  if (inputs[3]) axis_mask(*axes.values, input.rank());
  Selection selection{.shape = input};
  for (int axis = 0; axis < input.rank(); ++axis) selection.runs[axis] = {input[axis]};
  for (int64_t i = 0; i < length; ++i) {
    const int axis = normalize_axis(inputs[3] ? (*axes.values)[i] : i, input.rank());
    const int64_t size = input[axis];
    AxisSlice& run = selection.runs[axis] = {};
    if (size != kDynamic && starts.values && ends.values && (!inputs[4] || steps.values)) {
      const int64_t step = inputs[4] ? (*steps.values)[i] : 1;
      // Unlike in Python, a start before the first element is at it, even going backwards.
      const int64_t start = std::max((*starts.values)[i], -size);
      // Exporters write the largest integer for "to the edge", whichever way they go.
      const int64_t end = (*ends.values)[i];
      const bool to_first = step < 0 && (end == INT32_MAX || end == INT64_MAX);
      run = run_between(clamp_position(start, size, step),
                        to_first ? -1 : clamp_position(end, size, step), step);
    }
    selection.shape[axis] = run.count;
  }
  return selection;
}

struct StridedLists {
  IntegerList begin;
  IntegerList end;
  IntegerList strides;
};

/// For an entry that is neither an ellipsis nor a new axis.
AxisSlice strided_run(const op::StridedSlice& op, const StridedLists& lists, int entry,
                      int64_t size) {
  const bool from_edge = has_bit(op.begin_mask, entry);
  const bool to_edge = has_bit(op.end_mask, entry);
  if (size == kDynamic || !lists.strides.values || (!from_edge && !lists.begin.values)) return {};
  const int64_t step = (*lists.strides.values)[entry];
  const int64_t first = step > 0 ? 0 : -1;
  const int64_t begin = from_edge ? first : (*lists.begin.values)[entry];
  if (has_bit(op.shrink_axis_mask, entry)) {
    require_range(begin, -size, size - 1, "an index");
    return {1, begin < 0 ? begin + size : begin};
  }
  const int64_t start = clamp_position(begin, size, step);
  if (to_edge) return run_between(start, step > 0 ? size : -1, step);
  if (!lists.end.values) return {};
  const int64_t end = checked_add((*lists.end.values)[entry], op.end_is_length ? start : 0);
  return run_between(start, clamp_position(end, size, step), step);
}

Selection select(const op::StridedSlice& op, const Operands& inputs) {
  const Shape& input = inputs[0]->shape;
  const StridedLists lists{read_list(inputs[1], "the list of beginnings"),
                           read_list(inputs[2], "the list of ends"),
                           read_list(inputs[3], "the list of strides")};
  constexpr std::string_view kLengths = "the numbers of beginnings, ends and strides";
  const int64_t length =
      merge(merge(lists.begin.length, lists.end.length, kLengths), lists.strides.length, kLengths);
  if (!input.has_rank() || length == kDynamic) return {.shape = Shape::unranked()};
  require_range(length, 0, 2 * kMaxRank + 1, "the number of entries");
  const uint32_t used = (1U << length) - 1;
  const uint32_t ellipses = op.ellipsis_mask & used;
  if (std::popcount(ellipses) > 1)
    invalid("it has {} ellipses, but may have one", std::popcount(ellipses));
  const int indexed = std::popcount(used & ~ellipses & ~op.new_axis_mask);
  require_range(indexed, 0, input.rank(), "the number of sliced axes");

  Selection selection;
  int axis = 0;
  const auto take_whole = [&](int count) {
    for (const int end = axis + count; axis < end; ++axis) {
      selection.runs[axis] = {input[axis]};
      selection.shape.push_back(input[axis]);
    }
  };
  for (int entry = 0; entry < length; ++entry) {
    if (has_bit(ellipses, entry)) {
      take_whole(input.rank() - indexed);
    } else if (has_bit(op.new_axis_mask, entry)) {
      selection.shape.push_back(1);
    } else {
      if (lists.strides.values && (*lists.strides.values)[entry] == 0) require_steps(lists.strides);
      selection.runs[axis] = strided_run(op, lists, entry, input[axis]);
      if (!has_bit(op.shrink_axis_mask, entry))
        selection.shape.push_back(selection.runs[axis].count);
      ++axis;
    }
  }
  take_whole(input.rank() - axis);
  return selection;
}

Copies copies_for(const Selection& selection, const Shape& input) {
  Strides from = strides_of(input);
  Shape box;
  int64_t offset = 0;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const AxisSlice& run = selection.runs[axis];
    box.push_back(run.count);
    offset += run.start * from[axis];
    from[axis] *= run.step;
  }
  StridedCopy copy = box_copy(box, from, strides_of(box));
  copy.from_offset = offset;
  return {copy};
}

/// Copies a part to where it starts along an axis of the whole, and moves `start` past it.
StridedCopy place_part(const Shape& part, const Shape& whole, int given_axis, int64_t& start) {
  const int axis = normalize_axis(given_axis, whole.rank());
  const Strides to = strides_of(whole);
  StridedCopy copy = box_copy(part, strides_of(part), to);
  copy.to_offset = start * to[axis];
  start += part[axis];
  return copy;
}

std::vector<int64_t> split_sizes(const op::Split& op, int64_t size, const Operand& listed) {
  std::vector<int64_t> sizes(op.count, kDynamic);
  if (!listed) {
    int64_t left = size;
    for (int64_t i = 0; size != kDynamic && i < op.count; ++i) {
      sizes[i] = std::min(divide_up(size, op.count), left);
      left -= sizes[i];
    }
    return sizes;
  }
  const IntegerList list = read_list(listed, "the list of sizes");
  merge(list.length, op.count, "the numbers of sizes and of outputs");
  if (!list.values) return sizes;
  sizes = *list.values;
  int64_t total = 0;
  int64_t* open = nullptr;
  for (int64_t& part : sizes) {
    if (part == -1 && open == nullptr) {
      open = &part;
    } else if (part < 0) {
      invalid("one size may be -1, but the sizes are {}", list_text(sizes));
    } else {
      total = checked_add(total, part);
    }
  }
  if (size == kDynamic) return sizes;
  if (open == nullptr ? total != size : total > size) {
    invalid("sizes {} don't add up to {}", list_text(sizes), size);
  }
  if (open != nullptr) *open = size - total;
  return sizes;
}

}  // namespace

const Traits kSliceTraits{.inputs = {data("x"), sizing("starts"), sizing("ends"),
                                     optional(sizing("axes")), optional(sizing("steps"))}};

Outputs outputs_of(const op::Slice& op, const Call& call) {
  return {moved(call[0], select(op, call.inputs).shape)};
}

Copies copies_for(const op::Slice& op, const Operands& inputs, OutputInfos) {
  return copies_for(select(op, inputs), inputs[0]->shape);
}

const Traits kStridedSliceTraits{
    .inputs = {data("x"), sizing("begin"), sizing("end"), sizing("strides")}};

Outputs outputs_of(const op::StridedSlice& op, const Call& call) {
  return {moved(call[0], select(op, call.inputs).shape)};
}

Copies copies_for(const op::StridedSlice& op, const Operands& inputs, OutputInfos) {
  return copies_for(select(op, inputs), inputs[0]->shape);
}

const Traits kConcatenateTraits{
    .inputs = {data("x")},
    .is_variadic = true,
};

Outputs outputs_of(const op::Concatenate& op, const Call& call) {
  Shape shape = Shape::unranked();
  for (const Operand& part : call.inputs) {
    if (!part) invalid("an input is missing");
    require_same_encoding(*part.info, call[0], "each input");
    if (!shape.has_rank() && part->shape.has_rank()) shape = part->shape;
  }
  if (!shape.has_rank()) return {moved(call[0], shape)};
  const int joined = normalize_axis(op.axis, shape.rank());
  shape[joined] = 0;
  for (const Operand& part : call.inputs) {
    const Shape sizes = with_rank(*part.info, shape.rank(), "each input");
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = axis == joined
                        ? add_sizes(shape[axis], sizes[axis])
                        : merge(shape[axis], sizes[axis], "the inputs' other dimensions");
    }
  }
  return {moved(call[0], shape)};
}

Copies copies_for(const op::Concatenate& op, const Operands& inputs, OutputInfos outputs) {
  Copies copies;
  int64_t start = 0;
  for (size_t i = 0; i < inputs.size(); ++i) {
    copies.push_back(place_part(inputs[i]->shape, outputs[0].shape, op.axis, start));
    copies.back().input = static_cast<int>(i);
  }
  return copies;
}

const Traits kSplitTraits{.inputs = {data("x"), optional(sizing("sizes"))}};

Outputs outputs_of(const op::Split& op, const Call& call) {
  require_range(op.count, 1, 1 << 16, "the number of outputs");
  const Shape& input = call[0].shape;
  const int axis = input.has_rank() ? normalize_axis(op.axis, input.rank()) : 0;
  const std::vector<int64_t> sizes =
      split_sizes(op, input.has_rank() ? input[axis] : kDynamic, call.inputs[1]);
  Outputs outputs(op.count, moved(call[0], input));
  for (int64_t i = 0; input.has_rank() && i < op.count; ++i) outputs[i].shape[axis] = sizes[i];
  return outputs;
}

Copies copies_for(const op::Split& op, const Operands& inputs, OutputInfos outputs) {
  Copies copies;
  int64_t start = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    copies.push_back(place_part(outputs[i].shape, inputs[0]->shape, op.axis, start));
    reverse(copies.back());
    copies.back().output = static_cast<int>(i);
  }
  return copies;
}

}  // namespace dunnock::ops
