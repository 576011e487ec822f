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
    /// If it isn't empty, the operand is this and not the epilogue's: a constant byte for each
    /// channel, repeated for some pixels. All of an epilogue's are equally long.
    std::vector<std::byte> row{};
  };

  std::vector<int> nodes{};
  Value output = Value::None;
  /// The other operand of the one Binary node that there may be, but for those that
  /// tables and rows stand for. It must have the output's shape.
  Value operand = Value::None;
  bool adds_residual = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  std::vector<Operation> steps{};
  /// Those of a step's `row`, or 0 if none has one.
  int64_t row_channels = 0;
  int64_t row_pixels = 0;
};

/// An operand whose shape isn't known may broadcast, and each node is then a stage of its own.
inline constexpr size_t kMostUnsettledNodes = 8;

/// The longest epilogue of open nodes that follows `value`. It doesn't take them.
Epilogue match_epilogue(const ir::Graph& graph, const OpenNodes& open, Value value,
                        bool allow_operand, Isa isa);

}  // namespace dunnock::cpu
