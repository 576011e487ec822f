#include "backends/cpu/span_function.hpp"

#include <algorithm>

#include "backends/cpu/byte_softmax.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/half_tensors.hpp"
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

SpanFunction quantized_unary(const op::Unary& op, const TensorInfo& input, const TensorInfo& output,
                             Isa isa) {
  return table_function(ops::unary_table(op, ops::encoding_of(input), ops::encoding_of(output)),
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

/// Whether any pair of bytes has a sum that rounding half up wouldn't leave even.
bool meets_odd_tie(const StoredBinary& rule) {
  const auto mask = static_cast<uint32_t>((int64_t{2} << rule.add.shift) - 1);
  const auto terms = [&](Stored operand, int64_t multiplier, int64_t offset) {
    std::array<uint32_t, 256> all{};
    int64_t steps = range_of(operand.type).low - operand.zero_point;
    for (uint32_t& term : all) term = static_cast<uint32_t>(steps++ * multiplier + offset) & mask;
    return all;
  };
  const auto rights = terms(rule.right, rule.add.right_multiplier, 0);
  for (const uint32_t wanted :
       terms(rule.left, -int64_t{rule.add.left_multiplier}, int64_t{1} << (rule.add.shift - 1))) {
    int32_t found = 0;
    for (const uint32_t term : rights) found += term == wanted;
    if (found != 0) return true;
  }
  return false;
}

/// Nothing unless it gives the rule's bits for every pair of bytes.
std::optional<LimbAdd> as_limbs(const StoredBinary& rule) {
  // The highest limb's sum has 16 bits, of which the result takes 8.
  const int shift = rule.add.shift - 2 * kLimbBits;
  if (shift < 0 || shift > 8) return {};
  const auto flip = [](Stored stored) { return stored.type == DataType::UInt8 ? 128 : 0; };
  const auto zero = [&](Stored stored) { return int64_t{stored.zero_point} - flip(stored); };
  const int64_t left = rule.add.left_multiplier;
  const int64_t right = std::abs(rule.add.right_multiplier);
  // -b is ~b + 1.
  const bool subtracts = rule.add.right_multiplier < 0;
  const int64_t bias = (2 * zero(rule.output) + 1) * (int64_t{1} << (rule.add.shift - 1)) -
                       zero(rule.left) * left - zero(rule.right) * rule.add.right_multiplier +
                       (subtracts ? right : 0);
  if (std::abs(bias >> 2 * kLimbBits) > INT16_MAX || meets_odd_tie(rule)) return {};
  LimbAdd limbs{.left_flip = static_cast<uint8_t>(flip(rule.left)),
                .right_flip = static_cast<uint8_t>(flip(rule.right) ^ (subtracts ? 255 : 0)),
                .output_flip = static_cast<uint8_t>(flip(rule.output)),
                .shift = shift};
  for (int limb = 0; limb < 3; ++limb) {
    const auto of = [limb](int64_t whole) {
      return whole >> limb * kLimbBits & (limb < 2 ? (1 << kLimbBits) - 1 : -1);
    };
    limbs.multipliers[limb] = static_cast<int16_t>(of(left) | of(right) << 8);
    limbs.bias[limb] = static_cast<int16_t>(of(bias));
  }
  return limbs;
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
  // Looking for ties takes as long as adding some 20,000 pairs.
  constexpr int64_t kFewPairs = 2048;
  const auto by_limbs = kernels<QuantizedKernels>(isa).add_by_limbs;
  if (by_limbs != nullptr && (kind == op::BinaryKind::Add || kind == op::BinaryKind::Subtract) &&
      is_8_bit(left.type) && is_8_bit(output.type) &&
      (!output.shape.is_static() || output.shape.element_count() > kFewPairs)) {
    if (const std::optional<LimbAdd> limbs = as_limbs(rule)) {
      return [by_limbs, limbs = *limbs](const void* a, const void* b, void* to, int64_t count) {
        by_limbs(limbs, a, b, to, count);
      };
    }
  }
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
    // Arithmetic is quicker than a table, but for a ramp, the dearer rounding or VBMI's look-up.
    if (rounding == op::Rounding::TiesAway || isa.has({Feature::Avx512Vbmi}) ||
        as_ramp(results, input.type)) {
      return table_function(results, input.type, output.type, isa);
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

SpanFunction table_function(const TableEntries& results, DataType input, DataType output, Isa isa) {
  if (!is_8_bit(input)) {
    return is_8_bit(output) ? wide_look_up<uint16_t, uint8_t>(results, input)
                            : wide_look_up<uint16_t, uint16_t>(results, input);
  }
  if (!is_8_bit(output)) return wide_look_up<uint8_t, uint16_t>(results, input);
  if (const std::optional<ByteRamp> ramp = as_ramp(results, input)) {
    return [run = kernels<ByteTableKernels>(isa).ramp, ramp = *ramp](const void* from, const void*,
                                                                     void* to, int64_t count) {
      run(ramp, static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), count);
    };
  }
  std::vector<uint8_t> table = table_by_bits<uint8_t, uint8_t>(results, input);
  look_up_kernels(isa).arrange(table.data(), 255);
  return [run = look_up_kernels(isa).look_up, table = std::move(table)](
             const void* from, const void*, void* to, int64_t count) {
    run(table.data(), static_cast<const uint8_t*>(from), static_cast<uint8_t*>(to), count);
  };
}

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
  if ((unary || binary) && is_half_tensor(graph[node.inputs[0]].info)) {
    return half_span_function(node, isa);
  }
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
