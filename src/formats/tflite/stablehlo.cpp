// The StableHLO operators that LiteRT runs, and the two builtins that are parts of its
// reduce_window. Case and composite are in control.cpp, and the random bits in hashing.cpp.

#include <algorithm>

#include "formats/tflite/formula.hpp"

namespace dunnock::tflite {
namespace {

using List = std::vector<int64_t>;

/// For bool, a sum or a maximum is "or", and a product or a minimum is "and".
BinaryKind for_type(BinaryKind kind, DataType type) {
  if (type != DataType::Bool) return kind;
  if (kind == BinaryKind::Add) return BinaryKind::Maximum;
  return kind == BinaryKind::Multiply ? BinaryKind::Minimum : kind;
}

template <BinaryKind kKind>
Values stablehlo_binary(const Layer& layer) {
  return layer.add(op::Binary{for_type(kKind, layer.emit.type(layer.input(0)))}, layer.exactly(2));
}

/// How a function folds a window, joins two values, and updates an element.
struct Folding {
  ReduceKind reduction;
  BinaryKind combination;
  op::ScatterKind update;
};

Folding folding_of(WindowFunction function, DataType type) {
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
WindowFunction function_of(const Layer& layer) {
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
List for_each_axis(List list, int count, int64_t least, std::string_view what) {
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

Formula entry_of(ir::Emitter& emit, Value list, int axis) {
  return {emit, emit.add(op::Gather{}, {list, emit.scalar(DataType::Int64, axis)})};
}

bool is_one(Formula number) { return number.emit->graph().integers(number) == List{1}; }

/// From the first to the last of `count` places that lie `step` apart.
Formula extent(Formula count, Formula step) {
  return ((count - 1) * step + 1)(BinaryKind::Maximum, 0);
}

/// Moves the elements of each axis `steps` apart, with `filler` between them.
Value dilated(ir::Emitter& emit, Value x, Value steps, Value filler) {
  const int rank = emit.rank(x);
  for (int axis = 0; axis < rank; ++axis) {
    const Formula step = entry_of(emit, steps, axis);
    if (is_one(step)) continue;
    const Formula places = steps_along(emit, extent(length_along(emit, x, axis), step));
    const Value is_gap = along(emit, (places % step).cast(DataType::Bool), axis, rank);
    x = emit.select(is_gap, filler, emit.add(op::Gather{axis}, {x, places / step}));
  }
  return x;
}

/// The sizes, strides and dilations each have an entry for every axis.
Value folded(ir::Emitter& emit, Value x, Value first, WindowFunction function, Value sizes,
             Value strides, Value dilations) {
  x = real(emit, x);
  const Folding folding = folding_of(function, emit.type(x));
  for (int axis = 0; axis < emit.rank(x); ++axis) {
    const Formula size = entry_of(emit, sizes, axis);
    const Formula stride = entry_of(emit, strides, axis);
    const Formula dilation = entry_of(emit, dilations, axis);
    if (is_one(size) && is_one(stride)) continue;
    const Formula room = length_along(emit, x, axis) - extent(size, dilation);
    const Formula places =
        steps_along(emit, room(BinaryKind::FloorDivide, stride) + 1, 0, 2) * stride +
        steps_along(emit, size) * dilation;
    x = emit.reduce(folding.reduction, emit.add(op::Gather{axis}, {x, places}), {axis + 1}, false);
  }
  return emit.binary(folding.combination, x, as_scalar(emit, real(emit, first)));
}

/// An input of one element, as a scalar like the first input.
Value filler_of(const Layer& layer, size_t index) {
  return as_scalar(layer.emit,
                   convert(layer.emit, layer.input(index), layer.emit.info(layer.input(0))));
}

Values dilate(const Layer& layer) {
  return {dilated(layer.emit, layer.input(0), as_list(layer.emit, layer.input(1)),
                  filler_of(layer, 2))};
}

/// The inputs are x, a first value, and the windows' sizes, strides and dilations.
Values reduce_given_windows(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  return {folded(emit, layer.input(0), layer.input(1), layer.attributes.window_function,
                 as_list(emit, layer.input(2)), as_list(emit, layer.input(3)),
                 as_list(emit, layer.input(4)))};
}

/// Input 0, with input 1 between its elements and around them.
Value spread(const Layer& layer, const List& steps, const List& before, const List& after) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.exactly(2)[0];
  const Value filler = filler_of(layer, 1);
  const int rank = emit.rank(x);
  Value y = dilated(emit, x, emit.integers(for_each_axis(steps, rank, 1, "the dilations")), filler);
  if (before.empty() && after.empty()) return y;
  if (std::ssize(before) != rank || std::ssize(after) != rank) {
    invalid("\"{}\" needs pads for {} axes", layer.name, rank);
  }
  // One end may be cropped by more than there is before the other has grown.
  for (const bool grows : {true, false}) {
    List pads;
    for (int axis = 0; axis < rank; ++axis) {
      for (const int64_t pad : {before[axis], after[axis]})
        pads.push_back((pad > 0) == grows ? pad : 0);
    }
    y = emit.add(op::Pad{}, {y, emit.constant(Tensor::of({rank, 2}, pads)), filler});
  }
  return y;
}

Values stablehlo_pad(const Layer& layer) {
  const op::Window& window = layer.attributes.window;
  List steps = layer.attributes.spacing;
  for (int64_t& step : steps) step = checked_add(step, 1);
  return {spread(layer, steps, window.pads_before, window.pads_after)};
}

Values reduce_window(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Attributes& with = layer.attributes;
  const Value x = spread(layer, with.spacing, with.window.pads_before, with.window.pads_after);
  const auto list = [&](const List& given, std::string_view what) {
    return emit.integers(for_each_axis(given, emit.rank(x), 1, what));
  };
  if (std::ssize(with.dimensions) != emit.rank(x)) invalid("its window needs a size for each axis");
  return {folded(emit, x, layer.input(1), function_of(layer), list(with.dimensions, "the sizes"),
                 list(with.window.strides, "the strides"),
                 list(with.window.dilations, "the dilations"))};
}

// Gather and scatter, which move windows between an operand and a tensor of windows.

void require_axes(List axes, int rank, bool ascending, std::string_view what) {
  if (!ascending) std::ranges::sort(axes);
  const bool is_ordered = std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end();
  if (!is_ordered || (!axes.empty() && (axes.front() < 0 || axes.back() >= rank))) {
    invalid("its {} axes are repeated, out of order, or outside {} dimensions", what, rank);
  }
}

/// Where the windows lie in the operand, which is input 0. Input 1 has their starts.
class Windows {
 public:
  explicit Windows(const Layer& layer)
      : emit_(layer.emit),
        axes_(layer.attributes.window_axes),
        starts_(emit_, emit_.cast(layer.input(1), DataType::Int64)) {
    const int given = emit_.rank(starts_);
    if (!is_integer(emit_.type(layer.input(1)))) invalid("its indices must be integers");
    if (axes_.of_starts < 0 || axes_.of_starts > given) {
      invalid("its indices have no axis {}", axes_.of_starts);
    }
    if (axes_.of_starts == given) starts_ = starts_.with(emit_.unsqueeze(starts_, {given}));
    const int operand_rank = emit_.rank(layer.input(0));
    require_axes(axes_.collapsed, operand_rank, true, "collapsed");
    require_axes(axes_.indexed, operand_rank, false, "indexed");
    const int64_t coordinates = emit_.shape(starts_)[static_cast<int>(axes_.of_starts)];
    if (std::ssize(axes_.kept) + std::ssize(axes_.collapsed) != operand_rank ||
        (coordinates != kDynamic && coordinates != std::ssize(axes_.indexed))) {
      invalid("the axes that \"{}\" lists don't fit its inputs", layer.name);
    }
    rank_ = emit_.rank(starts_) - 1 + static_cast<int>(axes_.kept.size());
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
  [[nodiscard]] Formula start(int axis) const {
    const auto found = std::ranges::find(axes_.indexed, axis);
    if (found == axes_.indexed.end()) return starts_.with(0);
    return widened(starts_.at(found - axes_.indexed.begin(), static_cast<int>(axes_.of_starts)));
  }

  /// A zero for each window, which broadcasts likewise.
  [[nodiscard]] Formula zeros() const {
    return widened(
        starts_.with(emit_.reduce(ReduceKind::Sum, starts_ * 0, {axes_.of_starts}, false)));
  }

 private:
  [[nodiscard]] Formula widened(Formula x) const {
    return axes_.kept.empty() ? x : x.with(emit_.unsqueeze(x, axes_.kept));
  }

  ir::Emitter& emit_;
  const WindowAxes& axes_;
  Formula starts_;
  int rank_ = 0;
};

/// A window that would overhang is moved inside.
Values stablehlo_gather(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const Value x = layer.exactly(2)[0];
  const Windows windows(layer);
  const List sizes =
      for_each_axis(layer.attributes.dimensions, emit.rank(x), 0, "the slice's sizes");
  Formula corner = windows.zeros();
  Formula offset = corner.with(0);
  for (int axis = 0; axis < emit.rank(x); ++axis) {
    const std::optional<int> own = windows.axis_along(axis);
    const int64_t known = emit.shape(x)[axis];
    if ((known != kDynamic && sizes[axis] > known) || (!own && sizes[axis] != 1)) {
      invalid("\"{}\" can't take slices of {} along axis {}", layer.name, sizes[axis], axis);
    }
    const Formula length = length_along(emit, x, axis);
    const Formula room = length - static_cast<double>(sizes[axis]);
    // Counting the steps in the operand fails the run if it turns out too short for them.
    const Value steps = emit.add(
        op::Gather{}, {steps_along(emit, length), count_to(emit, emit.integers({sizes[axis]}))});
    corner =
        corner * length + windows.start(axis)(BinaryKind::Minimum, room)(BinaryKind::Maximum, 0);
    offset =
        offset * length + (own ? along(emit, steps, *own, windows.rank()) : as_scalar(emit, steps));
  }
  return {emit.add(op::Gather{}, {emit.reshape(x, {-1}), corner + offset})};
}

Values stablehlo_scatter(const Layer& layer) {
  ir::Emitter& emit = layer.emit;
  const WindowFunction function = function_of(layer);
  const Value x = real(emit, layer.exactly(3)[0]);
  const Value updates = real(emit, layer.input(2));
  const Windows windows(layer);
  if (emit.rank(updates) != windows.rank()) {
    invalid("its updates must have rank {}, but are {}", windows.rank(),
            to_string(emit.info(updates)));
  }
  Values coordinates;
  for (int axis = 0; axis < emit.rank(x); ++axis) {
    const std::optional<int> own = windows.axis_along(axis);
    const Formula start = windows.start(axis);
    coordinates.push_back(
        own ? start + steps_along(emit, emit.dimension(updates, *own), *own, windows.rank())
            : start);
  }
  return {scatter_inside(emit, x, coordinates, updates,
                         function == WindowFunction::None
                             ? op::ScatterKind::Replace
                             : folding_of(function, emit.type(x)).update)};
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

Value scatter_inside(ir::Emitter& emit, Value x, const Values& coordinates, Value updates,
                     op::ScatterKind kind) {
  Formula place(emit, emit.scalar(DataType::Int64, 0));
  Formula is_inside(emit, emit.scalar(DataType::Bool, 1));
  for (int axis = 0; axis < std::ssize(coordinates); ++axis) {
    const Formula at(emit, coordinates[axis]);
    const Formula length = length_along(emit, x, axis);
    is_inside = is_inside & at(CompareKind::GreaterEqual, 0) & at(CompareKind::Less, length);
    place = place * length + at;
  }
  // Those outside go to one spare element at the end.
  const Value places = emit.add(
      op::Broadcast{}, {emit.select(is_inside, place, place.with(-1)), emit.shape_of(updates)});
  const Value spare = emit.constant(Tensor(emit.type(x), {1}));
  const Value updated = emit.add(op::ScatterElements{0, kind},
                                 {emit.concatenate({emit.reshape(x, {-1}), spare}),
                                  emit.reshape(places, emit.shape_of(emit.reshape(updates, {-1}))),
                                  emit.reshape(updates, {-1})});
  return emit.reshape(emit.slice(updated, 0, 0, -1), emit.shape_of(x));
}

std::span<const Mapping> stablehlo_mappings() { return kStablehloMappings; }

}  // namespace dunnock::tflite
