// Finds the nodes that need make only their last rows, when no more is needed of an output.

#include <algorithm>
#include <utility>

#include "core/types.hpp"
#include "ops/packed.hpp"
#include "runtime/plan.hpp"

namespace dunnock::runtime {
namespace {

int64_t rows_of(const Shape& shape) { return product(shape, 0, shape.rank() - 1); }

class RowCutter {
 public:
  RowCutter(const Plan& plan, Value output)
      : plan_(plan),
        output_(output),
        rows_(rows_of(plan.info(output).shape)),
        is_cut_(plan.segment.end_node - plan.segment.first_node) {}

  RowCut find() {
    RowCut cut{.rows = rows_};
    for (int index = plan_.segment.end_node - 1; index >= plan_.segment.first_node; --index) {
      const NodeProgram& prepared = plan_.program.nodes[index];
      if (prepared.role != Role::Work || plan_.wiring.owner(index) != index) continue;
      const std::span<const int> nodes =
          prepared.covered ? prepared.workload.nodes : std::span<const int>(&index, 1);
      is_cut(index) = std::ranges::all_of(nodes, [&](int node) { return can_cut(node, index); });
      if (!is_cut(index)) continue;
      cut.nodes.push_back(index);
      const auto add = [&](Value value) {
        if (has_rows(value)) cut.values.push_back(value);
      };
      for (const int node : nodes) {
        std::ranges::for_each(plan_.graph.nodes[node].inputs, add);
        std::ranges::for_each(plan_.graph.nodes[node].outputs, add);
      }
    }
    std::ranges::reverse(cut.nodes);
    std::ranges::sort(cut.values);
    cut.values.erase(std::unique(cut.values.begin(), cut.values.end()), cut.values.end());
    return cut;
  }

 private:
  uint8_t& is_cut(int node) { return is_cut_[node - plan_.segment.first_node]; }

  /// Whether the cut would take the value by rows. Back ends rely on the shape that it is declared
  /// to have, unless there are no rows and so no kernels.
  [[nodiscard]] bool has_rows(Value value) const {
    if (value == Value::None || plan_.entry_of(value) < 0) return false;
    const TensorInfo& info = plan_.info(value);
    const int64_t count = plan_.last_rows.count;
    return info.shape.rank() >= 2 && rows_of(info.shape) == rows_ &&
           plan_.values(value) == nullptr && !info.quantization.per_axis() &&
           (count == 0 || compatible(with_rows(info.shape, count), plan_.graph[value].info.shape));
  }

  bool can_cut(int index, int owner) {
    const ir::Node& node = plan_.graph.nodes[index];
    const auto may_be_short = [&](Value value) {
      if (value != output_ && std::ranges::binary_search(plan_.segment.outputs, value))
        return false;
      return std::ranges::all_of(plan_.wiring.readers(value), [&](int reader) {
        const int other = plan_.wiring.owner(reader);
        return other == owner || is_cut(other) ||
               plan_.graph.nodes[reader].as<op::ShapeOf>() != nullptr;
      });
    };
    return std::ranges::all_of(node.outputs, may_be_short) &&
           std::ranges::all_of(node.outputs, [&](Value value) { return has_rows(value); }) &&
           works_by_rows(node);
  }

  /// Whether each row of its outputs follows from the same row of the inputs that have rows.
  [[nodiscard]] bool works_by_rows(const ir::Node& node) const {
    const auto broadcasts = [&] {
      return std::ranges::all_of(node.inputs, [&](Value input) {
        return input == Value::None || has_rows(input) || rows_of(plan_.info(input).shape) == 1;
      });
    };
    const auto only_first_has_rows = [&] {
      return has_rows(node.inputs[0]) && std::none_of(node.inputs.begin() + 1, node.inputs.end(),
                                                      [&](Value input) { return has_rows(input); });
    };
    const auto is_last = [&](int axis) {
      return axis == -1 || axis == plan_.info(node.outputs[0]).shape.rank() - 1;
    };
    if (ops::is_elementwise(node.op)) return broadcasts();
    // A workload that covers a view might look at the shape that it is told to give.
    if (ops::is_view(node.op)) return is_uncovered(node) && only_first_has_rows();
    if (const auto* op = node.as<op::FullyConnected>()) {
      return op->dynamic_quantization != op::DynamicQuantization::TensorAsymmetric &&
             only_first_has_rows();
    }
    if (node.as<op::PackedFullyConnected>() != nullptr) {
      return node.input(ops::packed_input::kChoices) == Value::None && only_first_has_rows();
    }
    if (const auto* op = node.as<op::MatMul>()) {
      return !op->transpose_left && plan_.info(node.inputs[1]).shape.rank() == 2 &&
             only_first_has_rows();
    }
    if (const auto* op = node.as<op::LayerNormalization>())
      return is_last(op->axis) && broadcasts();
    if (const auto* op = node.as<op::Softmax>()) return is_last(op->axis) && only_first_has_rows();
    if (const auto* op = node.as<op::Split>()) return is_last(op->axis) && only_first_has_rows();
    return false;
  }

  [[nodiscard]] bool is_uncovered(const ir::Node& node) const {
    return !plan_.program.nodes[plan_.wiring.producer(node.outputs[0])].covered;
  }

  const Plan& plan_;
  Value output_;
  int64_t rows_;
  std::vector<uint8_t> is_cut_;
};

}  // namespace

Shape with_rows(Shape shape, int64_t count) {
  int counting = shape.rank() - 2;
  for (int axis = 0; axis < shape.rank() - 1; ++axis) {
    if (std::exchange(shape[axis], 1) > 1) counting = axis;
  }
  shape[counting] = count;
  return shape;
}

RowCut cut_rows(const Plan& plan) {
  if (plan.last_rows.output < 0) return {};
  const Value output = plan.graph.outputs[plan.last_rows.output];
  if (rows_of(plan.info(output).shape) <= plan.last_rows.count) return {};
  return RowCutter(plan, output).find();
}

}  // namespace dunnock::runtime
