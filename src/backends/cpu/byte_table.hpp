#pragma once

// Elementwise nodes that together are a function of one 8-bit tensor, such as a quantised SiLU or
// GELU, as one look-up. Its entries have the bits that `ref` gives, by way of floats too.

#include <optional>

#include "backends/cpu/span_function.hpp"
#include "backends/grouping.hpp"

namespace dunnock::cpu {

struct ByteTable {
  /// Ascending. Only they read each other's results, but for `output`.
  std::vector<int> nodes;
  Value input = Value::None;
  Value output = Value::None;
  SpanFunction function;
  bool changes_nothing = false;
};

/// The most open nodes that make a table, and include all the readers of `value`. It doesn't take
/// them. A lone Unary or Quantize is left to span_function.
std::optional<ByteTable> table_after(const ir::Graph& graph, const OpenNodes& open, Value value,
                                     Isa isa);

/// The same, from a node whose input may have other readers.
std::optional<ByteTable> table_from(const ir::Graph& graph, const OpenNodes& open, int head,
                                    Isa isa);

/// Whether it has 8 bits and one scale.
bool is_quantized_bytes(const TensorInfo& info);

}  // namespace dunnock::cpu
