// Finds the nodes of a ByteAttention.

#include <algorithm>
#include <array>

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
    found_.queries = plain(scoring.inputs[0], scoring.as<op::MatMul>()->transpose_left);
    found_.keys = plain(scoring.inputs[1], !scoring.as<op::MatMul>()->transpose_right);
    found_.values = plain(weighing.inputs[on_right ? 0 : 1],
                          on_right ? !flags.transpose_left : flags.transpose_right);
    found_.result = plain(weighing.outputs[0], on_right);
    take_in_operands();
    take_in_result();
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

  static Port plain(Value value, bool is_turned) { return {value, value, {}, {}, is_turned}; }

  /// Whether the node is a view that is sure only to add or drop axes of size 1.
  [[nodiscard]] bool keeps_axes(const ir::Node& node) const {
    const auto sizes = [&](Value value) {
      std::vector<int64_t> all(shape(value).begin(), shape(value).end());
      std::erase(all, 1);
      return all;
    };
    if (!is_reshape(node) || shape(node.inputs[0]).rank() < 1) return false;
    const std::vector<int64_t> before = sizes(node.inputs[0]);
    return node.as<op::Reshape>() == nullptr ||
           (before == sizes(node.outputs[0]) && std::ranges::count(before, kDynamic) <= 1 &&
            std::ranges::count(before, 0) == 0);
  }

  /// The open node that makes a value, for its one reader.
  [[nodiscard]] int open_producer(Value value) const {
    const int index = open_.fusible_producer(value);
    return open_.is_open(index) ? index : ir::kNoNode;
  }

  /// Takes in the nodes before some ports, which are held in the same tensor.
  void take_in(std::span<Port* const> ports) {
    for (int index = 0; (index = open_producer(ports[0]->held)) != ir::kNoNode;) {
      const ir::Node& node = graph_.nodes[index];
      const ByteAttention::Move move{ports[0]->held, permutation(node)};
      std::optional<ByteTable> table;
      if (move.axes.empty() && !keeps_axes(node)) {
        table = table_from(graph_, open_, index, found_.isa);
        if (!table || table->nodes.size() > 1) return;
      }
      for (Port* port : ports) {
        if (table) {
          port->functions.insert(port->functions.begin(), table->function);
        } else {
          port->moves.insert(port->moves.begin(), move);
        }
        port->held = table ? table->input : node.inputs[0];
      }
      open_.take(nodes_.emplace_back(index));
    }
  }

  void take_in_operands() {
    const std::array ports{&found_.queries, &found_.keys, &found_.values};
    for (Port* const& port : ports) take_in({&port, 1});
    const int index = open_producer(found_.queries.held);
    if (index == ir::kNoNode || graph_.nodes[index].as<op::Split>() == nullptr ||
        graph_.nodes[index].outputs.size() != ports.size() ||
        open_producer(found_.keys.held) != index || open_producer(found_.values.held) != index) {
      return;
    }
    for (Port* port : ports) {
      port->moves.insert(port->moves.begin(), {port->held, {}, &graph_.nodes[index]});
      port->held = graph_.nodes[index].inputs[0];
    }
    open_.take(nodes_.emplace_back(index));
    take_in(ports);
  }

  void take_in_result() {
    Port& port = found_.result;
    for (int next = 0; (next = open_.sole_consumer(port.held)) != ir::kNoNode;) {
      const ir::Node& node = graph_.nodes[next];
      if (const std::vector<int64_t> axes = permutation(node); !axes.empty()) {
        ByteAttention::Move back{port.held, axes};
        for (int64_t axis = 0; axis < std::ssize(axes); ++axis) back.axes[axes[axis]] = axis;
        port.moves.insert(port.moves.begin(), back);
      } else if (node.as<op::Unary>() && is_quantized_bytes(graph_[node.outputs[0]].info)) {
        port.functions.push_back(span_function(graph_, node, found_.isa));
      } else {
        return;
      }
      port.held = node.outputs[0];
      open_.take(nodes_.emplace_back(next));
    }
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
