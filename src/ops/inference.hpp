#pragma once

// Each operator's validation and shape inference. `infer` has checked the number of inputs, and
// that the required ones are there.

#include <vector>

#include "ops/checks.hpp"

namespace dunnock::ops {

struct Call {
  const Operands& inputs;
  const TensorInfo* result;

  /// For an input that is there.
  const TensorInfo& operator[](size_t index) const { return *inputs[index].info; }
};

using Outputs = std::vector<TensorInfo>;

// elementwise.cpp
Outputs outputs_of(const op::Unary& op, const Call& call);
Outputs outputs_of(const op::Binary& op, const Call& call);
Outputs outputs_of(const op::Compare& op, const Call& call);
Outputs outputs_of(const op::Select& op, const Call& call);
Outputs outputs_of(const op::Cast& op, const Call& call);
Outputs outputs_of(const op::Bitcast& op, const Call& call);
Outputs outputs_of(const op::Quantize& op, const Call& call);
Outputs outputs_of(const op::Dequantize& op, const Call& call);

// window.cpp
Outputs outputs_of(const op::Pool& op, const Call& call);

// products.cpp
Outputs outputs_of(const op::Convolution& op, const Call& call);
Outputs outputs_of(const op::TransposedConvolution& op, const Call& call);
Outputs outputs_of(const op::FullyConnected& op, const Call& call);
Outputs outputs_of(const op::MatMul& op, const Call& call);

// resize.cpp
Outputs outputs_of(const op::Resize& op, const Call& call);

// vision.cpp
Outputs outputs_of(const op::GridSample& op, const Call& call);
Outputs outputs_of(const op::RoiAlign& op, const Call& call);
Outputs outputs_of(const op::NonMaxSuppression& op, const Call& call);
Outputs outputs_of(const op::DetectionPostProcess& op, const Call& call);

// reduction.cpp
Outputs outputs_of(const op::Reduce& op, const Call& call);
Outputs outputs_of(const op::ArgReduce& op, const Call& call);
Outputs outputs_of(const op::CumulativeSum& op, const Call& call);
Outputs outputs_of(const op::TopK& op, const Call& call);
Outputs outputs_of(const op::Softmax& op, const Call& call);
Outputs outputs_of(const op::LayerNormalization& op, const Call& call);
Outputs outputs_of(const op::LocalResponseNormalization& op, const Call& call);
Outputs outputs_of(const op::Fourier& op, const Call& call);
Outputs outputs_of(const op::Determinant& op, const Call& call);

// shapes.cpp
Outputs outputs_of(const op::ShapeOf& op, const Call& call);
Outputs outputs_of(const op::Range& op, const Call& call);
Outputs outputs_of(const op::Random& op, const Call& call);
Outputs outputs_of(const op::Reshape& op, const Call& call);
Outputs outputs_of(const op::Squeeze& op, const Call& call);
Outputs outputs_of(const op::Unsqueeze& op, const Call& call);

// layout.cpp
Outputs outputs_of(const op::Transpose& op, const Call& call);
Outputs outputs_of(const op::Broadcast& op, const Call& call);
Outputs outputs_of(const op::Tile& op, const Call& call);
Outputs outputs_of(const op::SpaceToDepth& op, const Call& call);
Outputs outputs_of(const op::DepthToSpace& op, const Call& call);

// slicing.cpp
Outputs outputs_of(const op::Slice& op, const Call& call);
Outputs outputs_of(const op::StridedSlice& op, const Call& call);
Outputs outputs_of(const op::Concatenate& op, const Call& call);
Outputs outputs_of(const op::Split& op, const Call& call);

// padding.cpp
Outputs outputs_of(const op::Pad& op, const Call& call);
Outputs outputs_of(const op::SpaceToBatch& op, const Call& call);
Outputs outputs_of(const op::BatchToSpace& op, const Call& call);

// indexing.cpp
Outputs outputs_of(const op::Gather& op, const Call& call);
Outputs outputs_of(const op::GatherElements& op, const Call& call);
Outputs outputs_of(const op::GatherNd& op, const Call& call);
Outputs outputs_of(const op::ScatterElements& op, const Call& call);
Outputs outputs_of(const op::ScatterNd& op, const Call& call);
Outputs outputs_of(const op::NonZero& op, const Call& call);
Outputs outputs_of(const op::Unique& op, const Call& call);

}  // namespace dunnock::ops
