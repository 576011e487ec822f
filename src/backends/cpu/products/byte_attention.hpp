#pragma once

// Attention in a quantised graph, where it stays plain nodes, each with its own rounding: a MatMul,
// scales and masks, a Softmax and a MatMul. They run as one workload, a band of queries at a time,
// so the scores never exist whole. It takes in the Split, Transposes and scales around it too.

#include "backends/cpu/span_function.hpp"
#include "backends/grouping.hpp"

namespace dunnock::cpu {

struct ByteAttention {
  /// A node that changes only where elements are. It is a Transpose if it has `axes`, a Split if it
  /// has `split`, and otherwise adds or drops axes of size 1.
  struct Move {
    Value output = Value::None;
    std::vector<int64_t> axes{};
    const ir::Node* split = nullptr;
  };

  /// An operand of a MatMul, or the second's result, and the tensor that holds it.
  struct Port {
    Value value = Value::None;
    Value held = Value::None;
    /// From `held` to `value`.
    std::vector<Move> moves{};
    /// What is done to the elements on their way.
    std::vector<SpanFunction> functions{};
    /// Whether its last two axes go the other way than a row for each token.
    bool is_turned = false;
  };

  /// What is done to the scores, from `input` to `output`.
  struct Step {
    Value input = Value::None;
    Value output = Value::None;
    /// Empty for the softmax.
    SpanFunction function{};
    Value operand = Value::None;
    bool operand_is_left = false;
  };

  const ir::Graph* graph = nullptr;
  Isa isa;
  Port queries{};
  Port keys{};
  Port values{};
  Port result{};
  Value scores = Value::None;
  /// The second MatMul's operand.
  Value weights = Value::None;
  const ir::Node* softmax = nullptr;
  std::vector<Step> steps{};
};

/// Its inputs hold the queries, the keys and the values, and then each step's operand.
Kernel byte_attention_kernel(const ByteAttention& attention, const Specialization& shapes);

/// The workload that starts with this node, if it is such a first MatMul. It takes its nodes.
std::optional<Workload> prepare_byte_attention(const ir::Graph& graph, int first, OpenNodes& open,
                                               Isa isa);

}  // namespace dunnock::cpu
