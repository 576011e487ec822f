#pragma once

// The items of a sequence. The graph has only tensors, so the importer holds them in one of three
// forms. Every operation takes any form, and keeps the simplest that it can.

#include <variant>

#include "graph/emitter.hpp"

namespace dunnock::onnx {

using ir::concatenate;
using ir::Integers;
using ir::integers_from;
using ir::kEnd;
using ir::kInfinity;
using ir::stack;
using ir::Term;

class SourceLayer;

/// A value for each item, where their number is known at load.
struct Listed {
  DataType type = DataType::Float32;
  std::vector<Value> values{};
};

/// Items of one shape, along a tensor's first axis.
struct Stacked {
  Value all = Value::None;
};

/// Any number of items, of any shapes.
struct Packed {
  /// The elements of one item after another, as a vector.
  Value elements = Value::None;
  /// A row for each item: its rank, and its dimensions, filled out with ones to kMaxRank.
  Value table = Value::None;
  /// What is known of every item's shape.
  Shape shape = Shape::unranked();
};

using Items = std::variant<Listed, Stacked, Packed>;

/// More items than this are handled at run time, rather than one by one at load.
inline constexpr int64_t kMostListed = 1 << 12;

/// How many values it lists, for the limit on a model's size.
size_t listed_count(const Items& items);

/// What is known of every item. Nothing if it is known that there is none.
std::optional<TensorInfo> item_info(SourceLayer& layer, const Items& items);
/// What is known of an item that is of one kind or the other.
std::optional<TensorInfo> either_item(const std::optional<TensorInfo>& left,
                                      const std::optional<TensorInfo>& right);

Packed pack(SourceLayer& layer, const Items& items);
/// Parts of `x` along an axis that isn't negative, with these sizes.
Packed cut(SourceLayer& layer, Term x, int axis, Term sizes);

/// As int64[1].
Term length_of(SourceLayer& layer, const Items& items);

// A negative position counts from the end, and one that is left out is the end.

Term item_at(SourceLayer& layer, const Items& items, Term position);
Items inserted(SourceLayer& layer, const Items& items, Term item, Term position);
Items erased(SourceLayer& layer, const Items& items, Term position);

Term stack_items(SourceLayer& layer, const Items& items, int axis);
Term concatenate_items(SourceLayer& layer, const Items& items, int axis);

}  // namespace dunnock::onnx
