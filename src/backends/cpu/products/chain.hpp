#pragma once

// A depthwise convolution, fused with the dense one that feeds it and the pointwise one that it
// feeds. The wide tensors between them exist only as a few rows, which stay in cache, and which
// each layer writes in the form that the next one reads.
//
// The head writes the depthwise layer's input into a ring of rows: row y is in slot y % ring_rows.
// A band of b output rows reads (b - 1) * stride + window rows, which is the ring's size, so each
// band overwrites just the rows that are done with, and a thread computes no row twice. With a
// window of 3, a stride of 1, no padding and bands of 2, where * marks what the head has just made:
//
//   slot      0    1    2    3
//   band 0  | 0* | 1* | 2* | 3* |  -- depthwise -->  rows 0, 1  -- tail -->  the output
//   band 1  | 4* | 5* | 2  | 3  |                    rows 2, 3
//   band 2  | 4  | 5  | 6* | 7* |                    rows 4, 5
//
// A slot holds [width, channels] floats. Without a head, 8-bit input is converted into the ring,
// and float input is read where it is.

#include "backends/cpu/products/dense_weights.hpp"
#include "backends/cpu/products/depthwise_weights.hpp"

namespace dunnock::cpu {

/// The head and the tail may be null. Only the last layer's epilogue may have an operand.
struct DepthwiseChain {
  const DenseLayer* head = nullptr;
  const DepthwiseLayer* depthwise = nullptr;
  const DenseLayer* tail = nullptr;
};

/// Whether, for these shapes, the tail is better fused than run afterwards.
bool should_fuse_tail(const DepthwiseChain& chain, const Specialization& shapes);

Kernel chain_kernel(const DepthwiseChain& chain, const Specialization& shapes);

}  // namespace dunnock::cpu
