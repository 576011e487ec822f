#pragma once

// Each rearrangement's copies. Their axes may be in any order, and of any size: `copies_of` tidies
// them. At least one output isn't empty.

#include "ops/rearrangement.hpp"
#include "ops/strides.hpp"

namespace dunnock::ops {

using Copies = std::vector<StridedCopy>;
using OutputInfos = std::span<const TensorInfo>;

/// Copies a box of this shape between tensors with these strides.
StridedCopy box_copy(const Shape& box, const Strides& from, const Strides& to);

/// Swaps the source and the destination.
void reverse(StridedCopy& copy);

Copies copies_for(const op::Transpose& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Broadcast& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Tile& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::SpaceToDepth& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::DepthToSpace& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Slice& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::StridedSlice& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Concatenate& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Split& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::Pad& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::SpaceToBatch& op, const Operands& inputs, OutputInfos outputs);
Copies copies_for(const op::BatchToSpace& op, const Operands& inputs, OutputInfos outputs);

template <typename Op>
concept Rearrangement = requires(const Op& op, const Operands& inputs, OutputInfos outputs) {
  copies_for(op, inputs, outputs);
};

}  // namespace dunnock::ops
