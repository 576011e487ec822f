// The StableHLO operators that LiteRT runs, and the two builtins that are parts of its
// reduce_window. Case and composite are in control.cpp, and the random bits in hashing.cpp.

#include <algorithm>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

using ir::Integers;

/// For bool, a sum or a maximum is "or", and a product or a minimum is "and".
BinaryKind for_type(BinaryKind kind, DataType type) {
  if (type != DataType::Bool) return kind;
  if (kind == BinaryKind::Add) return BinaryKind::Maximum;
  return kind == BinaryKind::Multiply ? BinaryKind::Minimum : kind;
}

template <BinaryKind kKind>
Values stablehlo_binary(const SourceLayer& layer) {
  return layer.add(op::Binary{for_type(kKind, layer.input(0).type())}, layer.exactly(2));
}

/// How a function reduces a window, joins two values, and updates an element.
struct WindowReducer {
  ReduceKind reduction;
  BinaryKind combination;
  op::ScatterKind update;
};

WindowReducer reducer_of(WindowFunction function, DataType type) {
  using enum WindowFunction;
  if (function == None) unsupported("it names no function");
  const bool is_bool = type == DataType::Bool;
  if ((function == All || function == Any) && !is_bool) invalid("its function needs bools");
  if (function == Add && !is_bool) return {ReduceKind::Sum, BinaryKind::Add, op::ScatterKind::Add};
  if (function == Multiply && !is_bool) {
    return {ReduceKind::Product, BinaryKind::Multiply, op::ScatterKind::Multiply};
  }
  if (function == Add || function == Maximum || function == Any) {
    return {ReduceKind::Max, BinaryKind::Maximum, op::ScatterKind::Max};
  }
  return {ReduceKind::Min, BinaryKind::Minimum, op::ScatterKind::Min};
}

/// What the node's subgraph makes of its two arguments. None if it gives back the second.
WindowFunction function_of(const SourceLayer& layer) {
  using enum WindowFunction;
  constexpr std::pair<std::string_view, WindowFunction> kFunctions[] = {
      {"STABLEHLO_ADD", Add},
      {"ADD", Add},
      {"STABLEHLO_MULTIPLY", Multiply},
      {"MUL", Multiply},
      {"STABLEHLO_MAXIMUM", Maximum},
      {"MAXIMUM", Maximum},
      {"STABLEHLO_MINIMUM", Minimum},
      {"MINIMUM", Minimum},
      {"LOGICAL_AND", All},
      {"LOGICAL_OR", Any}};
  const SubgraphView& body = layer.mapper.subgraph(layer.attributes.first_subgraph);
  if (body.inputs.size() == 2 && body.nodes.empty() &&
      body.outputs == std::vector{body.inputs[1]}) {
    return None;
  }
  if (body.inputs.size() == 2 && body.nodes.size() == 1) {
    const NodeEntry& node = body.nodes[0];
    const bool is_plain = !node.is_custom && node.refusal.empty() && node.outputs == body.outputs &&
                          node.attributes.activation == Activation::None &&
                          std::ranges::is_permutation(node.inputs, body.inputs);
    for (const auto& [name, function] : kFunctions) {
      if (is_plain && name == node.name) return function;
    }
  }
  unsupported("its subgraph must be one sum, product, maximum or minimum of its two arguments");
}

// Padding and windows

/// A list that has an entry of at least `least` for each axis. An empty one has only `least`.
Integers for_each_axis(Integers list, int count, int64_t least, std::string_view what) {
  if (list.empty()) list.assign(count, least);
  if (std::ssize(list) != count)
    invalid("{} need {} entries, but have {}", what, count, list.size());
  for (const int64_t entry : list) {
    if (entry < least || entry > std::numeric_limits<int32_t>::max()) {
      invalid("{} can't hold {}", what, entry);
    }
  }
  return list;
}

Term entry_of(Term list, int axis) {
  ir::Emitter& emit = list.emitter();
  return list.gather(emit.scalar(DataType::Int64, axis));
}

bool is_one(Term number) { return number.integers() == Integers{1}; }

/// From the first to the last of `count` places that lie `step` apart.
Term extent(Term count, Term step) {
  return ((count - 1) * step + 1).binary(BinaryKind::Maximum, 0);
}

/// Moves the elements of each axis `steps` apart, with `filler` between them.
Term dilated(Term x, Term steps, Term filler) {
  const int rank = x.rank();
  for (int axis = 0; axis < rank; ++axis) {
    const Term step = entry_of(steps, axis);
    if (is_one(step)) continue;
    const Term places = steps_along(extent(length_along(x, axis), step));
    const Term is_gap = (places % step).cast(DataType::Bool).on_axis(axis, rank);
    x = is_gap.select(filler, x.gather(places / step, axis));
  }
  return x;
}

/// The sizes, strides and dilations each have an entry for every axis.
Term reduced_windows(Term x, Term first, WindowFunction function, Term sizes, Term strides,
                     Term dilations) {
  x = real(x);
  const WindowReducer reducer = reducer_of(function, x.type());
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Term size = entry_of(sizes, axis);
    const Term stride = entry_of(strides, axis);
    const Term dilation = entry_of(dilations, axis);
    if (is_one(size) && is_one(stride)) continue;
    const Term room = length_along(x, axis) - extent(size, dilation);
    const Term places =
        steps_along(room.binary(BinaryKind::FloorDivide, stride) + 1, 0, 2) * stride +
        steps_along(size) * dilation;
    x = x.gather(places, axis).reduce(reducer.reduction, {axis + 1}, false);
  }
  return x.binary(reducer.combination, real(first).reshape({}));
}

/// An input of one element, as a scalar like the first input.
Term filler_of(const SourceLayer& layer, size_t index) {
  return convert(layer.input(index), layer.input(0).info()).reshape({});
}

Values dilate(const SourceLayer& layer) {
  return {dilated(layer.input(0), as_list(layer.input(1)), filler_of(layer, 2))};
}

/// The inputs are x, a first value, and the windows' sizes, strides and dilations.
Values reduce_given_windows(const SourceLayer& layer) {
  return {reduced_windows(layer.input(0), layer.input(1), layer.attributes.window_function,
                          as_list(layer.input(2)), as_list(layer.input(3)),
                          as_list(layer.input(4)))};
}

/// Input 0, with input 1 between its elements and around them.
Term spread(const SourceLayer& layer, const Integers& steps, const Integers& before,
            const Integers& after) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.first_of(2);
  const Term filler = filler_of(layer, 1);
  const int rank = x.rank();
  Term y = dilated(x, emit.integers(for_each_axis(steps, rank, 1, "the dilations")), filler);
  if (before.empty() && after.empty()) return y;
  if (std::ssize(before) != rank || std::ssize(after) != rank) {
    invalid("\"{}\" needs pads for {} axes", layer.name, rank);
  }
  // One end may be cropped by more than there is before the other has grown.
  for (const bool grows : {true, false}) {
    Integers pads;
    for (int axis = 0; axis < rank; ++axis) {
      for (const int64_t pad : {before[axis], after[axis]})
        pads.push_back((pad > 0) == grows ? pad : 0);
    }
    y = emit.add(op::Pad{}, {y, emit.constant(Tensor::of({rank, 2}, pads)), filler});
  }
  return y;
}

Values stablehlo_pad(const SourceLayer& layer) {
  const op::Window& window = layer.attributes.window;
  Integers steps = layer.attributes.spacing;
  for (int64_t& step : steps) step = checked_add(step, 1);
  return {spread(layer, steps, window.pads_before, window.pads_after)};
}

Values reduce_window(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Attributes& with = layer.attributes;
  const Term x = spread(layer, with.spacing, with.window.pads_before, with.window.pads_after);
  const auto list = [&](const Integers& given, std::string_view what) {
    return emit.integers(for_each_axis(given, x.rank(), 1, what));
  };
  if (std::ssize(with.dimensions) != x.rank()) invalid("its window needs a size for each axis");
  return {reduced_windows(x, layer.input(1), function_of(layer), list(with.dimensions, "the sizes"),
                          list(with.window.strides, "the strides"),
                          list(with.window.dilations, "the dilations"))};
}

// Gather and scatter, which move windows between an operand and a tensor of windows.

void require_axes(Integers axes, int rank, bool ascending, std::string_view what) {
  if (!ascending) std::ranges::sort(axes);
  const bool is_ordered = std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end();
  if (!is_ordered || (!axes.empty() && (axes.front() < 0 || axes.back() >= rank))) {
    invalid("its {} axes are repeated, out of order, or outside {} dimensions", what, rank);
  }
}

/// Where the windows lie in the operand, which is input 0. Input 1 has their starts.
class Windows {
 public:
  explicit Windows(const SourceLayer& layer)
      : axes_(layer.attributes.window_axes), starts_(layer.input(1).cast(DataType::Int64)) {
    const int given = starts_.rank();
    if (!is_integer(layer.input(1).type())) invalid("its indices must be integers");
    if (axes_.of_starts < 0 || axes_.of_starts > given) {
      invalid("its indices have no axis {}", axes_.of_starts);
    }
    if (axes_.of_starts == given) starts_ = starts_.unsqueeze({given});
    const int operand_rank = layer.input(0).rank();
    require_axes(axes_.collapsed, operand_rank, true, "collapsed");
    require_axes(axes_.indexed, operand_rank, false, "indexed");
    const int64_t coordinates = starts_.shape()[static_cast<int>(axes_.of_starts)];
    if (std::ssize(axes_.kept) + std::ssize(axes_.collapsed) != operand_rank ||
        (coordinates != kDynamic && coordinates != std::ssize(axes_.indexed))) {
      invalid("the axes that \"{}\" lists don't fit its inputs", layer.name);
    }
    rank_ = starts_.rank() - 1 + static_cast<int>(axes_.kept.size());
    require_axes(axes_.kept, rank_, true, "window");
  }

  /// The rank of the tensor of windows.
  [[nodiscard]] int rank() const { return rank_; }

  /// The axis of that tensor that runs along one of the operand's, if any does.
  [[nodiscard]] std::optional<int> axis_along(int axis) const {
    const auto later = std::ranges::lower_bound(axes_.collapsed, axis);
    if (later != axes_.collapsed.end() && *later == axis) return std::nullopt;
    return static_cast<int>(axes_.kept[axis - (later - axes_.collapsed.begin())]);
  }

  /// Each window's start along an axis of the operand. It broadcasts to the tensor of windows.
  [[nodiscard]] Term start(int axis) const {
    const auto found = std::ranges::find(axes_.indexed, axis);
    if (found == axes_.indexed.end()) return starts_.scalar(0);
    const int64_t index = found - axes_.indexed.begin();
    const auto along = static_cast<int>(axes_.of_starts);
    return widened(starts_.slice(along, index, index + 1).squeeze({along}));
  }

  /// A zero for each window, which broadcasts likewise.
  [[nodiscard]] Term zeros() const {
    return widened((starts_ * 0).reduce(ReduceKind::Sum, {axes_.of_starts}, false));
  }

 private:
  [[nodiscard]] Term widened(Term x) const { return x.unsqueeze(axes_.kept); }

  const WindowAxes& axes_;
  Term starts_;
  int rank_ = 0;
};

/// A window that would overhang is moved inside.
Values stablehlo_gather(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.first_of(2);
  const Windows windows(layer);
  const Integers sizes =
      for_each_axis(layer.attributes.dimensions, x.rank(), 0, "the slice's sizes");
  Term corner = windows.zeros();
  Term offset = corner.scalar(0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int> own = windows.axis_along(axis);
    const int64_t known = x.shape()[axis];
    if ((known != kDynamic && sizes[axis] > known) || (!own && sizes[axis] != 1)) {
      invalid("\"{}\" can't take slices of {} along axis {}", layer.name, sizes[axis], axis);
    }
    const Term length = length_along(x, axis);
    const Term room = length - length.scalar(static_cast<double>(sizes[axis]));
    // Counting the steps in the operand fails the run if it turns out too short for them.
    const Term steps = steps_along(length).gather(emit.integers({sizes[axis]}).iota());
    corner = corner * length +
             windows.start(axis).binary(BinaryKind::Minimum, room).binary(BinaryKind::Maximum, 0);
    offset = offset * length + (own ? steps.on_axis(*own, windows.rank()) : steps.reshape({}));
  }
  return {x.reshape_to({-1}).gather(corner + offset)};
}

Values stablehlo_scatter(const SourceLayer& layer) {
  const WindowFunction function = function_of(layer);
  const Term x = real(layer.first_of(3));
  const Term updates = real(layer.input(2));
  const Windows windows(layer);
  if (updates.rank() != windows.rank()) {
    invalid("its updates must have rank {}, but are {}", windows.rank(), to_string(updates.info()));
  }
  Terms coordinates;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::optional<int> own = windows.axis_along(axis);
    const Term start = windows.start(axis);
    coordinates.push_back(own ? start + steps_along(updates.dimension(*own), *own, windows.rank())
                              : start);
  }
  return {scatter_inside(x, coordinates, updates,
                         function == WindowFunction::None ? op::ScatterKind::Replace
                                                          : reducer_of(function, x.type()).update)};
}

constexpr Mapping kStablehloMappings[] = {
    {"DILATE", "Gather, Select", dilate},
    {"REDUCE_WINDOW", "Gather, Reduce", reduce_given_windows},
    {"STABLEHLO_ADD", "Add", stablehlo_binary<BinaryKind::Add>},
    {"STABLEHLO_AND", "And", stablehlo_binary<BinaryKind::And>},
    {"STABLEHLO_GATHER", "Gather", stablehlo_gather},
    {"STABLEHLO_MAXIMUM", "Maximum", stablehlo_binary<BinaryKind::Maximum>},
    {"STABLEHLO_MINIMUM", "Minimum", stablehlo_binary<BinaryKind::Minimum>},
    {"STABLEHLO_MULTIPLY", "Multiply", stablehlo_binary<BinaryKind::Multiply>},
    {"STABLEHLO_PAD", "Gather, Select, Pad", stablehlo_pad},
    {"STABLEHLO_REDUCE_WINDOW", "Pad, Gather, Reduce", reduce_window},
    {"STABLEHLO_SCATTER", "ScatterElements", stablehlo_scatter},
    {"STABLEHLO_SHIFT_LEFT", "ShiftLeft", stablehlo_binary<BinaryKind::ShiftLeft>},
};

}  // namespace

Term scatter_inside(Term x, const Terms& coordinates, Term updates, op::ScatterKind kind) {
  ir::Emitter& emit = x.emitter();
  Term place = emit.scalar(DataType::Int64, 0);
  Term is_inside = emit.scalar(DataType::Bool, 1);
  for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
    const Term at = coordinates[axis];
    const Term length = length_along(x, axis);
    is_inside = is_inside & at.compare(CompareKind::GreaterEqual, 0) &
                at.compare(CompareKind::Less, length);
    place = place * length + at;
  }
  // Those outside go to one spare element at the end.
  const Term places = is_inside.select(place, place.scalar(-1)).broadcast_to(updates.dimensions());
  const Term spare = emit.constant(Tensor(x.type(), {1}));
  const Term updated = emit.add(
      op::ScatterElements{0, kind},
      {concatenate({x.reshape_to({-1}), spare}),
       places.reshape_to(updates.reshape_to({-1}).dimensions()), updates.reshape_to({-1})});
  return updated.slice(0, 0, -1).reshape_to(x.dimensions());
}

std::span<const Mapping> stablehlo_mappings() { return kStablehloMappings; }

}  // namespace dunnock::tflite
