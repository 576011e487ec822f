#pragma once

// Tensors of float16, which `fp16` allows on the Arm cores that have arithmetic for them.

#include "backends/cpu/kernels/half_tensors.hpp"
#include "backends/cpu/span_function.hpp"

namespace dunnock::cpu {

// Elsewhere these are constants, which leaves no code for such tensors in the library.
#if defined(__aarch64__)
inline bool has_half_tensors(Isa isa) { return has_half_arithmetic(isa); }
inline bool is_half_tensor(const TensorInfo& info) { return info.type == DataType::Float16; }
#else
constexpr bool has_half_tensors(Isa /*isa*/) { return false; }
constexpr bool is_half_tensor(const TensorInfo& /*info*/) { return false; }
#endif

/// Only where has_half_tensors holds.
const HalfTensorKernels& half_tensor_kernels();

/// Whether the node's operator, with its attributes, can run on float16 as it does on float32.
/// Those that can't include all whose results may be far larger than their inputs, such as a sum,
/// a square or a quotient.
bool has_half_form(const ir::Graph& graph, const ir::Node& node);

/// As span_function, for a Unary or Binary node of float16 that has such a form.
SpanFunction half_span_function(const ir::Node& node, Isa isa);

}  // namespace dunnock::cpu
