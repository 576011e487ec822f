// Finds the nodes of a ByteAttention.

#include <algorithm>
#include <numeric>

#include "backends/cpu/byte_table.hpp"
#include "backends/cpu/products/byte_attention.hpp"
#include "ops/checks.hpp"

namespace dunnock::cpu {
namespace {

class AttentionSearch {
 public:
  AttentionSearch(const ir::Graph& graph, OpenNodes& open, Isa isa)
      : graph_(graph), open_(open), found_{&graph, isa} {}

  std::optional<Workload> from(int first) && {
    const ir::Node& scoring = graph_.nodes[first];
    if (!is_byte_matmul(scoring)) return {};
    nodes_ = {first};
    found_.scores = found_.weights = scoring.outputs[0];
    while (follow_scores()) {
    }
    const int second = open_.sole_consumer(found_.weights);
    if (found_.softmax == nullptr || second == ir::kNoNode) return {};
    const ir::Node& weighing = graph_.nodes[second];
    if (!is_byte_matmul(weighing)) return {};
    const op::MatMul flags = *weighing.as<op::MatMul>();
    // With the weights on the right, the result is the transpose of the usual one.
    const bool on_right = weighing.inputs[1] == found_.weights;
    if (on_right ? !flags.transpose_right : flags.transpose_left) return {};

    nodes_.push_back(second);
    for (const int node : nodes_) open_.take(node);
    found_.queries = operand(scoring.inputs[0], scoring.as<op::MatMul>()->transpose_left);
    found_.keys = operand(scoring.inputs[1], !scoring.as<op::MatMul>()->transpose_right);
    found_.values = operand(weighing.inputs[on_right ? 0 : 1],
                            on_right ? !flags.transpose_left : flags.transpose_right);
    found_.result = result(weighing.outputs[0], on_right);
    std::vector<Value> inputs{found_.queries.held, found_.keys.held, found_.values.held};
    for (const ByteAttention::Step& step : found_.steps) inputs.push_back(step.operand);
    std::ranges::sort(nodes_);
    const auto attention = std::make_shared<ByteAttention>(std::move(found_));
    return Workload{std::move(nodes_),
                    std::move(inputs),
                    {attention->result.held},
                    [attention](const Specialization& shapes) {
                      return byte_attention_kernel(*attention, shapes);
                    }};
  }

 private:
  using Port = ByteAttention::Port;

  [[nodiscard]] const Shape& shape(Value value) const { return graph_[value].info.shape; }

  [[nodiscard]] bool is_byte_matmul(const ir::Node& node) const {
    const auto is_matrices = [&](Value value) {
      return is_quantized_bytes(graph_[value].info) && shape(value).rank() >= 2;
    };
    return node.as<op::MatMul>() != nullptr && std::ranges::all_of(node.inputs, is_matrices) &&
           is_matrices(node.outputs[0]);
  }

  static bool is_reshape(const ir::Node& node) {
    return node.as<op::Reshape>() || node.as<op::Squeeze>() || node.as<op::Unsqueeze>();
  }

  /// Takes in what next reads the scores, if it can.
  bool follow_scores() {
    const Value x = found_.weights;
    if (std::optional<ByteTable> table = table_after(graph_, open_, x, found_.isa)) {
      if (!table->changes_nothing) found_.steps.push_back({x, table->output, table->function});
      nodes_.insert(nodes_.end(), table->nodes.begin(), table->nodes.end());
      found_.weights = table->output;
      return true;
    }
    const int next = open_.sole_consumer(x);
    if (next == ir::kNoNode || graph_.nodes[next].outputs.size() != 1) return false;
    const ir::Node& node = graph_.nodes[next];
    const Value y = node.outputs[0];
    if (!is_quantized_bytes(graph_[y].info) || shape(y).rank() < 2) return false;
    if (is_reshape(node)) {
      const auto keeps = [&](int axis) {
        return shape(x)[axis] != kDynamic && shape(x)[axis] == shape(y)[axis];
      };
      if (!keeps(-1) || !keeps(-2)) return false;
    } else if (const auto* softmax = node.as<op::Softmax>()) {
      const int rank = shape(x).rank();
      if (found_.softmax || ops::normalize_axis(softmax->axis, rank) != rank - 1) return false;
      found_.softmax = &node;
      found_.steps.push_back({x, y});
    } else {
      const bool is_left = node.inputs[0] != x;
      const Value other = node.input(is_left ? 0 : 1);
      SpanFunction function = span_function(graph_, node, found_.isa);
      // An operand could stretch a row of one weight, which the softmax mustn't see stretched.
      if (!function ||
          (other != Value::None && (found_.softmax || !is_quantized_bytes(graph_[other].info)))) {
        return false;
      }
      found_.steps.push_back({x, y, std::move(function), other, is_left});
    }
    nodes_.push_back(next);
    found_.weights = y;
    return true;
  }

  /// Empty unless the node is a Transpose that lists its axes.
  [[nodiscard]] std::vector<int64_t> permutation(const ir::Node& node) const {
    if (node.as<op::Transpose>() == nullptr || node.input(1) == Value::None) return {};
    std::vector<int64_t> axes = graph_.integers(node.inputs[1]).value_or(std::vector<int64_t>());
    for (int64_t& axis : axes) axis += axis < 0 ? std::ssize(axes) : 0;
    return axes;
  }

  [[nodiscard]] Port plain(Value value, bool is_turned) const {
    Port port{value, value, value, std::vector<int64_t>(shape(value).rank()), {}, is_turned};
    std::iota(port.axes.begin(), port.axes.end(), 0);
    return port;
  }

  Port operand(Value value, bool is_turned) {
    Port port = plain(value, is_turned);
    bool is_reshaped = false;
    for (int index = 0; (index = open_.fusible_producer(port.held)) != ir::kNoNode &&
                        open_.is_open(index);) {
      const ir::Node& node = graph_.nodes[index];
      if (const auto axes = permutation(node); !is_reshaped && axes.size() == port.axes.size()) {
        for (int64_t& axis : port.axes) axis = axes[axis];
        port.ordered = port.held = node.inputs[0];
      } else if (is_reshape(node)) {
        is_reshaped = true;
        port.held = node.inputs[0];
      } else {
        const std::optional<ByteTable> table = table_from(graph_, open_, index, found_.isa);
        if (!table || table->nodes.size() > 1) break;
        port.functions.insert(port.functions.begin(), table->function);
        port.held = table->input;
      }
      open_.take(nodes_.emplace_back(index));
    }
    return port;
  }

  Port result(Value value, bool is_turned) {
    Port port = plain(value, is_turned);
    const int next = open_.sole_consumer(value);
    if (next == ir::kNoNode) return port;
    const std::vector<int64_t> axes = permutation(graph_.nodes[next]);
    if (axes.size() != port.axes.size()) return port;
    for (int64_t axis = 0; axis < std::ssize(axes); ++axis) port.axes[axes[axis]] = axis;
    port.ordered = port.held = graph_.nodes[next].outputs[0];
    open_.take(nodes_.emplace_back(next));
    return port;
  }

  const ir::Graph& graph_;
  OpenNodes& open_;
  ByteAttention found_;
  std::vector<int> nodes_;
};

}  // namespace

std::optional<Workload> prepare_byte_attention(const ir::Graph& graph, int first, OpenNodes& open,
                                               Isa isa) {
  return AttentionSearch(graph, open, isa).from(first);
}

}  // namespace dunnock::cpu
