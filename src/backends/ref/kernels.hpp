#pragma once

// A kernel for each operator. Its inputs have passed ops::infer, and unless the operator is sized
// by its data, at least one output isn't empty.

#include "backends/ref/call.hpp"

namespace dunnock::ref {

// elementwise.cpp
void compute(const op::Unary& op, const Call& call);
void compute(const op::Binary& op, const Call& call);
void compute(const op::Compare& op, const Call& call);
void compute(const op::Select& op, const Call& call);

// conversion.cpp
void compute(const op::Cast& op, const Call& call);
void compute(const op::Quantize& op, const Call& call);
void compute(const op::Dequantize& op, const Call& call);

// products.cpp
void compute(const op::Convolution& op, const Call& call);
void compute(const op::TransposedConvolution& op, const Call& call);
void compute(const op::FullyConnected& op, const Call& call);
void compute(const op::MatMul& op, const Call& call);

// windows.cpp
void compute(const op::Pool& op, const Call& call);

// sampling.cpp
void compute(const op::Resize& op, const Call& call);
void compute(const op::GridSample& op, const Call& call);
void compute(const op::RoiAlign& op, const Call& call);

// reduction.cpp
void compute(const op::Reduce& op, const Call& call);
void compute(const op::ArgReduce& op, const Call& call);
void compute(const op::CumulativeSum& op, const Call& call);
void compute(const op::TopK& op, const Call& call);

// normalization.cpp
void compute(const op::Softmax& op, const Call& call);
void compute(const op::LayerNormalization& op, const Call& call);
void compute(const op::LocalResponseNormalization& op, const Call& call);

// algebra.cpp
void compute(const op::Fourier& op, const Call& call);
void compute(const op::Determinant& op, const Call& call);

// generation.cpp
void compute(const op::ShapeOf& op, const Call& call);
void compute(const op::Range& op, const Call& call);
void compute(const op::Random& op, const Call& call);

// indexing.cpp
void compute(const op::Gather& op, const Call& call);
void compute(const op::GatherElements& op, const Call& call);
void compute(const op::GatherNd& op, const Call& call);
void compute(const op::ScatterElements& op, const Call& call);
void compute(const op::ScatterNd& op, const Call& call);
void compute(const op::NonZero& op, const Call& call);
void compute(const op::Unique& op, const Call& call);

// detection.cpp
void compute(const op::NonMaxSuppression& op, const Call& call);
void compute(const op::DetectionPostProcess& op, const Call& call);

// rearrangement.cpp
void rearrange(const Operator& op, const Call& call);

}  // namespace dunnock::ref
