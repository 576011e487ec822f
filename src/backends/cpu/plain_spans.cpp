// The elementwise functions that aren't worth a kernel for each instruction set.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/cpu/families.hpp"
#include "backends/cpu/integers.hpp"
#include "ops/integers.hpp"
#include "ops/real_functions.hpp"

namespace dunnock::cpu {
namespace {

/// Two blocks of int64 are 4 KiB of stack, which stays in L1.
constexpr int64_t kBlock = 256;

/// output = function(left, right), on elements of these C++ types.
template <typename From, typename To, typename Function>
SpanFunction each_pair(Function function) {
  return [function](const void* left, const void* right, void* to, int64_t count) {
    const auto* first = static_cast<const From*>(left);
    std::transform(first, first + count, static_cast<const From*>(right), static_cast<To*>(to),
                   function);
  };
}

template <typename From, typename To, typename Function>
SpanFunction each(Function function) {
  return [function](const void* from, const void*, void* to, int64_t count) {
    const auto* first = static_cast<const From*>(from);
    std::transform(first, first + count, static_cast<To*>(to), function);
  };
}

/// Calls step(left, right, count) on the stored values of a node's one or two operands, a block at
/// a time. It leaves the results in `left`.
SpanFunction over_integers(const ir::Graph& graph, const ir::Node& node,
                           const std::function<void(int64_t*, const int64_t*, int64_t)>& step) {
  const auto type = [&](Value value) { return graph[value].info.type; };
  return [step, left_type = type(node.inputs.front()), right_type = type(node.inputs.back()),
          output_type = type(node.outputs[0]), binary = node.inputs.size() > 1](
             const void* left, const void* right, void* to, int64_t count) {
    std::array<int64_t, kBlock> values;
    std::array<int64_t, kBlock> others;
    for (int64_t first = 0; first < count; first += kBlock) {
      const int64_t length = std::min(kBlock, count - first);
      load_integers(left_type, left, first, length, values.data());
      if (binary) load_integers(right_type, right, first, length, others.data());
      step(values.data(), others.data(), length);
      store_integers(values.data(), length, output_type, to, first);
    }
  };
}

template <typename Function>
SpanFunction integer_pairs(const ir::Graph& graph, const ir::Node& node, Function function) {
  return over_integers(graph, node, [function](int64_t* left, const int64_t* right, int64_t count) {
    std::transform(left, left + count, right, left, function);
  });
}

template <typename Function>
SpanFunction integers(const ir::Graph& graph, const ir::Node& node, Function function) {
  return over_integers(graph, node, [function](int64_t* values, const int64_t*, int64_t count) {
    std::transform(values, values + count, values, function);
  });
}

/// As Cast does.
template <typename T>
T saturate(float value) {
  using Bounds = std::numeric_limits<T>;
  if (value >= static_cast<float>(Bounds::max())) return Bounds::max();
  if (value <= static_cast<float>(Bounds::min())) return Bounds::min();
  return std::isnan(value) ? 0 : static_cast<T>(value);
}

SpanFunction unary(const ir::Graph& graph, const ir::Node& node, const op::Unary& op) {
  using enum op::UnaryKind;
  const DataType type = graph[node.inputs[0]].info.type;
  const auto bound = [type](float value) {
    return with_integer_type(type,
                             [value]<typename T>(T) -> int64_t { return saturate<T>(value); });
  };
  const int64_t flipped = type == DataType::Bool ? 1 : -1;
  return integers(graph, node,
                  [kind = op.kind, flipped, low = bound(op.alpha),
                   high = bound(op.beta)](int64_t x) -> int64_t {
                    const uint64_t bits = x;
                    switch (kind) {
                      case Abs: return x < 0 ? 0 - bits : bits;
                      case Negate: return 0 - bits;
                      case Sign: return std::clamp<int64_t>(x, -1, 1);
                      case Square: return bits * bits;
                      case Clamp: return std::min(std::max(x, low), high);
                      case Not: return x ^ flipped;
                      default: return x;
                    }
                  });
}

SpanFunction binary(const ir::Graph& graph, const ir::Node& node, op::BinaryKind kind) {
  using enum op::BinaryKind;
  const TensorInfo& left = graph[node.inputs[0]].info;
  if (left.type == DataType::Float32) {
    return each_pair<float, float>([kind](float a, float b) {
      // Normalisations are often exported with a square spelt as a power.
      return kind == Power && b == 2 ? a * a : static_cast<float>(ops::real_binary(kind, a, b));
    });
  }
  if (is_quantized(left)) {
    return integer_pairs(graph, node,
                         ops::QuantizedBinary(kind, ops::encoding_of(left),
                                              ops::encoding_of(graph[node.inputs[1]].info),
                                              ops::encoding_of(graph[node.outputs[0]].info)));
  }
  if (left.type == DataType::Bool) {
    if (kind == And || kind == Minimum) return each_pair<uint8_t, uint8_t>(std::bit_and());
    if (kind == Xor) return each_pair<uint8_t, uint8_t>(std::bit_xor());
    return each_pair<uint8_t, uint8_t>(std::bit_or());
  }
  if (kind == Add) return integer_pairs(graph, node, std::plus<uint64_t>());
  if (kind == Subtract) return integer_pairs(graph, node, std::minus<uint64_t>());
  if (kind == Multiply) return integer_pairs(graph, node, std::multiplies<uint64_t>());
  return integer_pairs(graph, node, [kind, type = left.type](int64_t a, int64_t b) {
    return ops::integer_binary(kind, type, a, b);
  });
}

/// A comparison without a branch on its kind: whether it holds in each of the possible orders.
struct Comparison {
  explicit Comparison(op::CompareKind kind)
      : less(ops::holds(kind, 0, 1)),
        equal(ops::holds(kind, 0, 0)),
        greater(ops::holds(kind, 1, 0)),
        unordered(kind == op::CompareKind::NotEqual) {}

  template <typename T>
  uint8_t operator()(T left, T right) const {
    return (less & (left < right)) | (equal & (left == right)) | (greater & (left > right)) |
           (unordered & (left != right));
  }

  uint8_t less;
  uint8_t equal;
  uint8_t greater;
  uint8_t unordered;
};

SpanFunction compare(const ir::Graph& graph, const ir::Node& node, Comparison holds) {
  const TensorInfo& left = graph[node.inputs[0]].info;
  if (left.type == DataType::Float32) return each_pair<float, uint8_t>(holds);
  if (left.type == DataType::Int32) return each_pair<int32_t, uint8_t>(holds);
  if (!is_quantized(left)) return integer_pairs(graph, node, holds);
  return integer_pairs(
      graph, node,
      [holds, first = ops::encoding_of(left),
       second = ops::encoding_of(graph[node.inputs[1]].info)](int64_t a, int64_t b) {
        return holds(ops::dequantize_value(a, first), ops::dequantize_value(b, second));
      });
}

SpanFunction cast(const ir::Graph& graph, const ir::Node& node, DataType to) {
  const DataType from = graph[node.inputs[0]].info.type;
  if (from != DataType::Float32 && to != DataType::Float32) {
    return over_integers(graph, node, [](int64_t*, const int64_t*, int64_t) {});
  }
  if (to == DataType::Bool) return each<float, uint8_t>([](float x) { return x != 0; });
  if (to == DataType::Float32) {
    return with_integer_type(from, []<typename T>(T) { return each<T, float>(std::identity()); });
  }
  return with_integer_type(
      to, []<typename T>(T) { return each<float, T>([](float x) { return saturate<T>(x); }); });
}

}  // namespace

SpanFunction plain_span_function(const ir::Graph& graph, const ir::Node& node) {
  if (const auto* op = node.as<op::Unary>()) return unary(graph, node, *op);
  if (const auto* op = node.as<op::Binary>()) return binary(graph, node, op->kind);
  if (const auto* op = node.as<op::Compare>()) return compare(graph, node, Comparison(op->kind));
  return cast(graph, node, graph[node.outputs[0]].info.type);
}

}  // namespace dunnock::cpu
