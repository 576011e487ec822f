#pragma once

// Elementwise nodes as functions over spans of elements, which other workloads can apply to a
// block of results while it is still in cache.

#include <functional>

#include "backends/cpu/isa.hpp"
#include "graph/graph.hpp"

namespace dunnock::cpu {

/// Computes `count` outputs from as many elements of each operand, with the same bits as the
/// node's own workload, wherever the span starts. `right` is unused for one operand. The output may
/// be exactly an operand whose elements have its size.
using SpanFunction =
    std::function<void(const void* left, const void* right, void* output, int64_t count)>;

/// For a Unary, Binary, Quantize or Dequantize node that the back end accepts, with no tensor
/// quantised per axis. Otherwise it is empty.
SpanFunction span_function(const ir::Graph& graph, const ir::Node& node, Isa isa);

}  // namespace dunnock::cpu
