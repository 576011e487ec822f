// Layers that join tensors or part them, and the two that branch.

#include <algorithm>
#include <map>

#include "formats/armnn/layer.hpp"
#include "graph/switches.hpp"

namespace dunnock::armnn_file {
namespace {

using Lists = flatbuffers::Vector<flatbuffers::Offset<schema::List>>;

// Views that don't lie along one axis are compared in pairs.
constexpr size_t kMostTiles = 256;

/// All the inputs, with the output's quantisation.
Terms parts_of(const SourceLayer& layer) {
  Terms parts;
  for (const Term input : layer.inputs) {
    require_same_type(input.info(), layer.x(), "each input");
    parts.push_back(convert(input, layer.result()));
  }
  return parts;
}

/// One view's origin or size.
Integers view_entry(const Lists* lists, size_t view, int rank) {
  Integers entry =
      short_list(formats::entry_of(lists, static_cast<int64_t>(view), "view").values());
  if (std::ssize(entry) != rank) {
    invalid("view {} has {} dimensions, but its tensor has {}", view, entry.size(), rank);
  }
  return entry;
}

[[noreturn]] void reject_views() {
  invalid("its views must fill the output from its origin, with no gaps and no overlaps");
}

Term join_along(const SourceLayer& layer, const Terms& parts, const std::vector<Integers>& origins,
                int axis) {
  std::multimap<int64_t, Term> by_origin;
  for (size_t i = 0; i < parts.size(); ++i) by_origin.emplace(origins[i][axis], parts[i]);
  Terms ordered;
  bool is_sized = layer.has_own_shapes;
  int64_t next = 0;
  for (const auto& [origin, part] : by_origin) {
    if (is_sized && origin != next) reject_views();
    is_sized &= part.size(axis) != kDynamic;
    next = checked_add(origin, part.size(axis));
    ordered.push_back(part);
  }
  return concatenate(ordered, axis);
}

/// Pads each part to the whole, and takes from each what it covers.
Term join_tiles(const Terms& parts, const std::vector<Integers>& origins) {
  if (parts.size() > kMostTiles) {
    unsupported("views along several axes are implemented for up to {} inputs", kMostTiles);
  }
  const int rank = parts[0].rank();
  const auto end = [&](size_t part, int axis) {
    return checked_add(origins[part][axis], parts[part].fixed_size(axis));
  };
  Integers whole(rank);
  int64_t covered = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (int axis = 0; axis < rank; ++axis) whole[axis] = std::max(whole[axis], end(i, axis));
    covered = checked_add(covered, parts[i].shape().element_count());
    for (size_t other = 0; other < i; ++other) {
      int axis = 0;
      while (axis < rank && origins[i][axis] < end(other, axis) &&
             origins[other][axis] < end(i, axis)) {
        ++axis;
      }
      if (axis == rank) reject_views();
    }
  }
  if (covered != Shape(whole).element_count()) reject_views();
  Term joined = parts[0];
  for (size_t i = 0; i < parts.size(); ++i) {
    Integers pads;
    for (int axis = 0; axis < rank; ++axis) {
      pads.insert(pads.end(), {origins[i][axis], whole[axis] - end(i, axis)});
    }
    const Term pairs = joined.list(pads).reshape({rank, 2});
    const Term placed = parts[i].apply(op::Pad{}, {pairs});
    const Term ones = joined.emitter().scalar(DataType::Bool, 1).fill(parts[i].dimensions());
    joined = i == 0 ? placed : ones.apply(op::Pad{}, {pairs}).select(placed, joined);
  }
  return joined;
}

/// The views' origins say where the inputs go, and the axis is only a hint.
Terms concat(const SourceLayer& layer) {
  const schema::Origins& with = layer.settings<schema::Concat>();
  layer.require_slots(with.count());
  Terms parts = parts_of(layer);
  std::vector<Integers> origins;
  Integers axes;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].rank() != layer.x().rank()) invalid("its inputs differ in their dimensions");
    const Integers& origin = origins.emplace_back(view_entry(with.origins(), i, parts[i].rank()));
    for (int axis = 0; axis < std::ssize(origin); ++axis) {
      if (origin[axis] != 0 && std::ranges::count(axes, axis) == 0) axes.push_back(axis);
    }
  }
  if (axes.size() > 1) return {join_tiles(parts, origins)};
  if (axes.empty() && parts.size() == 1) return parts;
  const int axis = ops::normalize_axis(axes.empty() ? with.axis() : axes[0], layer.x().rank());
  return {join_along(layer, parts, origins, axis)};
}

/// The views may lie anywhere in the input.
Terms splitter(const SourceLayer& layer) {
  const schema::Views& with = layer.settings<schema::Splitter>();
  const schema::Origins& origins = or_defaults(with.origins());
  layer.require_slots(1, origins.count());
  const Term x = layer.x();
  Terms parts;
  for (size_t view = 0; view < layer.outputs.size(); ++view) {
    const Integers starts = view_entry(origins.origins(), view, x.rank());
    const Integers sizes = view_entry(with.sizes(), view, x.rank());
    layer.require_shape(view, Shape(sizes));
    parts.push_back(box_of(x, starts, sizes));
  }
  return parts;
}

Terms stack_layer(const SourceLayer& layer) {
  const schema::StackSettings& with = layer.settings<schema::Stack>();
  layer.require_slots(with.count());
  const Shape wanted(short_list(with.input_shape()));
  Terms parts = parts_of(layer);
  for (Term& part : parts) {
    if (wanted == Shape{1}) part = at_least_vector(part);
    if (layer.has_own_shapes && !compatible(part.shape(), wanted)) {
      invalid("each input must be {}, but one is {}", to_string(wanted), to_string(part.shape()));
    }
  }
  return {stack(parts, ops::normalize_axis(with.axis(), wanted.rank() + 1))};
}

/// The first output is for a predicate of 0, and the second for any other.
Terms switch_layer(const SourceLayer& layer) {
  Term predicate = layer.inputs[1];
  if (predicate.type() != DataType::Bool) {
    predicate = as_floats(predicate).compare(op::CompareKind::NotEqual, 0);
  }
  const Branches branches = ir::add_switch(layer.emit, layer.x(), predicate);
  return layer.emit.terms({branches.if_false, branches.if_true});
}

/// Gives the input that is computed, or the first if both are.
Terms merge(const SourceLayer& layer) {
  const Shape first = layer.x().shape();
  const Shape second = layer.inputs[1].shape();
  if (!compatible(first, second)) {
    invalid("its inputs must have one shape, but are {} and {}", to_string(first),
            to_string(second));
  }
  const Terms parts = parts_of(layer);
  if (!layer.is_in_branch) return {copied(parts[0])};
  return {copied(layer.emit.term(ir::add_merge(layer.emit, parts[0], parts[1])))};
}

constexpr Mapping kJoiningMappings[] = {
    {Kind::Concat, concat, kMovable, kAsSettingsSay},
    {Kind::Merger, concat, kMovable, kAsSettingsSay},
    {Kind::Splitter, splitter, kMovable, 1, Result::Converted, kAsSettingsSay},
    {Kind::Stack, stack_layer, kMovable, kAsSettingsSay},
    {Kind::Switch, switch_layer, kAnyType, 2, Result::Converted, 2},
    {Kind::Merge, merge, kAnyType, 2},
};

}  // namespace

std::span<const Mapping> joining_mappings() { return kJoiningMappings; }

}  // namespace dunnock::armnn_file
