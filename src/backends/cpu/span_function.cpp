#include "backends/cpu/span_function.hpp"

#include <algorithm>

#include "backends/cpu/families.hpp"
#include "backends/cpu/kernels/binary.hpp"
#include "backends/cpu/kernels/halves.hpp"
#include "backends/cpu/kernels/unary.hpp"
#include "backends/cpu/operators.hpp"

namespace dunnock::cpu {
namespace {

/// The result for each stored value of an input, from its type's lowest up.
using TableEntries = std::vector<int32_t>;

/// A table whose entry for a stored value is at that value's bits, read as unsigned.
template <typename Index, typename Entry>
std::vector<Entry> table_by_bits(const TableEntries& results, DataType input) {
  const int64_t lowest = range_of(input).low;
  std::vector<Entry> table(results.size());
  for (int64_t entry = 0; entry < std::ssize(results); ++entry) {
    table[static_cast<Index>(lowest + entry)] = static_cast<Entry>(results[entry]);
  }
  return table;
}

template <typename Index, typename Entry>
SpanFunction wide_look_up(const TableEntries& results, DataType input) {
  // Each session's kernel copies the function, but shares the table.
  auto table = std::make_shared<std::vector<Entry>>(table_by_bits<Index, Entry>(results, input));
  return [table](const void* from, const void*, void* to, int64_t count) {
    const Entry* entries = table->data();
    for (int64_t index = 0; index < count; ++index) {
      static_cast<Entry*>(to)[index] = entries[static_cast<const Index*>(from)[index]];
    }
  };
}

/// A ReLU, or a change of type or zero point, is flat, then rises by ones, and is flat again.
std::optional<ByteRamp> as_ramp(const TableEntries& results, DataType input) {
  const auto rise = std::ranges::adjacent_find(results, std::not_equal_to());
  const int low = rise == results.end() ? 0 : static_cast<int>(rise - results.begin());
  const int high = low + results.back() - results.front();
  if (high < low || high > 255) return {};
  for (int entry = 0; entry < 256; ++entry) {
    if (results[entry] != std::clamp(entry, low, high) - low + results.front()) return {};
  }
  const auto byte = [](int64_t value) { return static_cast<uint8_t>(value); };
  return ByteRamp{byte(range_of(input).low), byte(low), byte(high), byte(results.front() - low)};
}

SpanFunction look_up(const TableEntries& results, DataType input, DataType output, Isa isa) {
  if (!is_8_bit(input)) {
    return is_8_bit(output) ? wide_look_up<uint16_t, uint8_t>(results, input)
                            : wide_look_up<uint16_t, uint16_t>(results, input);
  }
  if (!is_8_bit(output)) return wide_look_up<uint8_t, uint16_t>(results, input);
  const auto& unary = kernels<UnaryKernels>(isa);
  if (const std::optional<ByteRamp> ramp = as_ramp(results, input)) {
    return [&unary, ramp = *ramp](const void* from, const void*, void* to, int64_t count) {
      unary.ramp(ramp, static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), count);
    };
  }
  std::vector<uint8_t> table = table_by_bits<uint8_t, uint8_t>(results, input);
  unary.arrange_table(table.data());
  return
      [&unary, table = std::move(table)](const void* from, const void*, void* to, int64_t count) {
        unary.look_up(table.data(), static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to),
                      count);
      };
}

SpanFunction quantized_unary(const op::Unary& op, const TensorInfo& input, const TensorInfo& output,
                             Isa isa) {
  return look_up(ops::unary_table(op, ops::encoding_of(input), ops::encoding_of(output)),
                 input.type, output.type, isa);
}

SpanFunction float_unary(const op::Unary& op, Isa isa) {
  return [op, run = kernels<UnaryKernels>(isa).floats](const void* from, const void*, void* to,
                                                       int64_t count) {
    run(op, static_cast<const float*>(from), static_cast<float*>(to), count);
  };
}

SpanFunction float_binary(op::BinaryKind kind, Isa isa) {
  const BinaryFunction run = kernels<BinaryKernels>(isa).choose(kind);
  if (run == nullptr) return {};
  return [run](const void* left, const void* right, void* to, int64_t count) {
    run(static_cast<const float*>(left), static_cast<const float*>(right), static_cast<float*>(to),
        count);
  };
}

SpanFunction quantized_binary(op::BinaryKind kind, const TensorInfo& left, const TensorInfo& right,
                              const TensorInfo& output, Isa isa) {
  const StoredBinaryFunction run = kernels<QuantizedKernels>(isa).choose(kind, left.type);
  if (run == nullptr || left.type != right.type) return {};
  const ops::Encoding first = ops::encoding_of(left);
  const ops::Encoding second = ops::encoding_of(right);
  const ops::Encoding result = ops::encoding_of(output);
  const StoredBinary rule{stored_of(left),
                          stored_of(right),
                          stored_of(output),
                          ops::add_rule(kind, first, second, result),
                          ops::multiply_scale(first, second, result),
                          ops::scale_ratio(first, result),
                          ops::scale_ratio(second, result)};
  return [run, rule](const void* a, const void* b, void* to, int64_t count) {
    run(rule, a, b, to, count);
  };
}

SpanFunction quantize(op::Rounding rounding, const TensorInfo& input, const TensorInfo& output,
                      Isa isa) {
  const auto& quantized = kernels<QuantizedKernels>(isa);
  const Stored result = stored_of(output);
  if (!is_quantized(input)) {
    return [&quantized, scale = output.quantization.scales[0], rounding, result](
               const void* from, const void*, void* to, int64_t count) {
      quantized.quantize(static_cast<const float*>(from), scale, rounding, result, to, count);
    };
  }
  const ops::Encoding before = ops::encoding_of(input);
  const ops::Encoding after = ops::encoding_of(output);
  const float ratio = ops::scale_ratio(before, after);
  if (is_8_bit(input.type) && is_8_bit(output.type)) {
    TableEntries results;
    for (int64_t stored = before.range.low; stored <= before.range.high; ++stored) {
      results.push_back(ops::rescale(stored, before, after, rounding));
    }
    // Arithmetic is quicker than a table, except for a ramp or for the dearer rounding.
    if (rounding == op::Rounding::TiesAway || as_ramp(results, input.type)) {
      return look_up(results, input.type, output.type, isa);
    }
  }
  return [&quantized, source = stored_of(input), ratio, rounding, result](
             const void* from, const void*, void* to, int64_t count) {
    quantized.rescale(source, from, ratio, rounding, result, to, count);
  };
}

SpanFunction dequantize(const TensorInfo& input, Isa isa) {
  return [run = kernels<QuantizedKernels>(isa).dequantize, source = stored_of(input),
          scale = input.quantization.scales[0]](const void* from, const void*, void* to,
                                                int64_t count) {
    run(source, from, scale, static_cast<float*>(to), count);
  };
}

}  // namespace

SpanFunction float_cast_function(DataType from, DataType to, Isa isa) {
  const HalvesKernels& halves = kernels<HalvesKernels>(isa);
  const auto widen = (from == DataType::Float16 ? halves.float16 : halves.bfloat16).widen;
  const auto narrow = (to == DataType::Float16 ? halves.float16 : halves.bfloat16).narrow;
  return [=](const void* source, const void*, void* result, int64_t count) {
    const auto* bits = static_cast<const uint16_t*>(source);
    auto* results = static_cast<uint16_t*>(result);
    if (from == DataType::Float32 && to == from) return copy_bytes(result, source, 4 * count);
    if (from == DataType::Float32) return narrow(static_cast<const float*>(source), results, count);
    if (to == DataType::Float32) return widen(bits, static_cast<float*>(result), count);
    std::array<float, 1024> block;
    for (int64_t first = 0; first < count; first += std::ssize(block)) {
      const int64_t length = std::min<int64_t>(std::ssize(block), count - first);
      widen(bits + first, block.data(), length);
      narrow(block.data(), results + first, length);
    }
  };
}

SpanFunction span_function(const ir::Graph& graph, const ir::Node& node, Isa isa) {
  const auto* unary = node.as<op::Unary>();
  const auto* binary = node.as<op::Binary>();
  const auto* quantizes = node.as<op::Quantize>();
  if ((!unary && !binary && !quantizes && !node.as<op::Dequantize>()) ||
      operator_refusal(graph, node)) {
    return {};
  }
  const TensorInfo& input = graph[node.inputs[0]].info;
  const TensorInfo& output = graph[node.outputs[0]].info;
  if (quantizes) return quantize(quantizes->rounding, input, output, isa);
  if (!unary && !binary) return dequantize(input, isa);
  SpanFunction function;
  if (is_quantized(input)) {
    function = unary
                   ? quantized_unary(*unary, input, output, isa)
                   : quantized_binary(binary->kind, input, graph[node.inputs[1]].info, output, isa);
  } else if (input.type == DataType::Float32) {
    function = unary ? float_unary(*unary, isa) : float_binary(binary->kind, isa);
  }
  return function ? function : plain_span_function(graph, node);
}

}  // namespace dunnock::cpu
