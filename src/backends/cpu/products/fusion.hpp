#pragma once

// A workload with products in it: a run of layers, each the only reader of the one before, and the
// plain operators around them. Whether any two share a job is left until the shapes are known.

#include <variant>

#include "backends/cpu/products/dense_weights.hpp"
#include "backends/cpu/products/depthwise_weights.hpp"
#include "backends/cpu/products/packed_layer.hpp"
#include "backends/cpu/products/winograd_layer.hpp"

namespace dunnock::cpu {

/// A product with no weights to prepare.
struct RuntimeOperand {};

/// Only the first two kinds are ever one of several.
using AnyLayer = std::variant<DenseLayer, DepthwiseLayer, WinogradLayer, NarrowLayer,
                              ProductLayer<RuntimeOperand>>;

const Epilogue& epilogue_of(const AnyLayer& layer);

struct Fusion {
  /// What makes the first layer's input and the last's operand, in order.
  std::vector<PreparedStage> feeders;
  /// Only the last one's epilogue may have an operand.
  std::vector<AnyLayer> layers;
  /// For a layer with narrow weights: one of the same input that makes its epilogue's operand.
  std::optional<NarrowLayer> partner;
  /// For a run in which the epilogue's operand turns out to broadcast: the last layer with its
  /// epilogue cut short, and the rest of that on their own.
  std::optional<AnyLayer> cut_short;
  std::vector<PreparedStage> rest;
  /// A pool of the last layer's results.
  std::optional<PreparedStage> pool;
  /// All that comes from outside.
  std::vector<Value> inputs;
};

/// It refers to the fusion.
Kernel fused_kernel(const Fusion& fusion, const Specialization& shapes);

}  // namespace dunnock::cpu
