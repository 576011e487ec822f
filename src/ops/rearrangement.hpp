#pragma once

// Operators that only move elements are described as strided copies, so that a back end needs one
// kernel for them all.

#include <span>
#include <vector>

#include "ops/definition.hpp"

namespace dunnock::ops {

/// One loop of a copy. Strides are in elements, and the source's may be zero or negative.
struct CopyAxis {
  int64_t size = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

/// Stands for a source of one element: a real zero, in the output's type and quantisation.
inline constexpr int kZeroSource = -1;

struct StridedCopy {
  int input = 0;  ///< An index into the node's inputs, or kZeroSource.
  int output = 0;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  /// Outermost first, in the output's order. There is at least one, none is empty, none has size 1
  /// unless it is the only one, and neighbours that could be one loop are one.
  std::vector<CopyAxis> axes;
};

/// Transpose, Broadcast, Tile, Slice, StridedSlice, Concatenate, Split, Pad, SpaceToBatch,
/// BatchToSpace, SpaceToDepth and DepthToSpace.
bool is_rearrangement(const Operator& op);

/// Copies that write each output element exactly once, for static shapes that have passed `infer`.
std::vector<StridedCopy> copies_of(const Operator& op, const Operands& inputs,
                                   std::span<const TensorInfo> outputs);

}  // namespace dunnock::ops
