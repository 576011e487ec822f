#pragma once

// The elementwise nodes after a product, which are applied to its results while they are in
// registers or in cache.

#include <limits>
#include <vector>

#include "backends/cpu/span_function.hpp"
#include "backends/grouping.hpp"

namespace dunnock::cpu {

/// In order: a float residual and a clamp, both in registers, and then the steps.
struct Epilogue {
  enum class OperandSide { None, Left, Right };
  struct Operation {
    SpanFunction function;
    OperandSide operand = OperandSide::None;
  };

  std::vector<int> nodes{};
  Value output = Value::None;
  /// The other operand of the one Binary node that there may be. It must have the output's shape.
  Value operand = Value::None;
  bool adds_residual = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  std::vector<Operation> steps{};
};

/// The longest epilogue of open nodes that follows `value`. It doesn't take them.
Epilogue match_epilogue(const ir::Graph& graph, const OpenNodes& open, Value value,
                        bool allow_operand, Isa isa);

}  // namespace dunnock::cpu
