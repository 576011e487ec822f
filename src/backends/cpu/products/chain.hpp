#pragma once

// A depthwise convolution, fused with the dense one that feeds it and the pointwise one that it
// feeds. The wide tensors between them exist only as a few rows, which stay in cache, and which
// each layer writes in the form that the next one reads.

#include "backends/cpu/products/dense_weights.hpp"
#include "backends/cpu/products/depthwise_weights.hpp"

namespace dunnock::cpu {

/// The head and the tail may be null. Only the last layer's epilogue may have an operand.
struct Chain {
  const DenseLayer* head = nullptr;
  const DepthwiseLayer* depthwise = nullptr;
  const DenseLayer* tail = nullptr;
};

/// Whether, for these shapes, the tail is better fused than run afterwards.
bool should_fuse_tail(const Chain& chain, const Specialization& shapes);

Kernel chain_kernel(const Chain& chain, const Specialization& shapes);

}  // namespace dunnock::cpu
