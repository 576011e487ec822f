#include "explain/totals.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "runtime/executor.hpp"

namespace dunnock::explain {
namespace {

using runtime::Placement;
using runtime::Plan;
using runtime::Program;
using runtime::Segment;
using runtime::Slot;

Shape planned_shape(const Port& input) {
  Shape shape = input.info.shape;
  if (shape.is_static()) return shape;
  if (input.default_shape.is_static() && compatible(shape, input.default_shape)) {
    return input.default_shape;
  }
  if (shape.rank() > 0 && shape[0] == kDynamic) shape[0] = 1;
  return shape;
}

/// Follows a graph as an Executor would, as far as its shapes are known.
class DryRun {
 public:
  DryRun(const runtime::CompiledModel& model, const Program& program, int first_node,
         Inspection& inspection)
      : model_(model),
        program_(program),
        graph_(*program.graph),
        wiring_(program),
        numbers_(runtime::number_nodes(graph_, first_node)),
        inspection_(inspection) {
    for (const ir::ValueData& value : graph_.values) slots_.push_back({value.info.shape});
  }

  /// Adds its memory to the inspection, and gives its arithmetic, in a type that can't overflow.
  /// The inputs without a shape here have the graph's own.
  double follow(std::span<const Shape> inputs, const std::vector<Placement>& placements) && {
    for (size_t index = 0; index < inputs.size(); ++index) {
      shape(graph_.inputs[index]) = inputs[index];
    }
    for (const Segment& segment : program_.segments) {
      if (segment.first_node < segment.end_node && !add_plan(segment)) {
        for (int index = segment.first_node; index < segment.end_node; ++index)
          add_unplanned(index);
      }
      if (segment.has_barrier) add_barrier(segment.end_node, placements[segment.end_node]);
    }
    inspection_.working_bytes += arena_bytes_;
    return operations_;
  }

  [[nodiscard]] int end_node() const { return numbers_.back(); }

 private:
  Shape& shape(Value value) { return slots_[ir::index_of(value)].shape; }

  bool add_plan(const Segment& segment) {
    const auto is_known = [&](Value input) { return shape(input).is_static(); };
    if (!segment.keys.empty() || !std::ranges::all_of(segment.inputs, is_known)) return false;
    Plan plan(program_, wiring_, segment, model_.context.threads());
    try {
      revise(plan, slots_, {}, model_.limits);
    } catch (const Error&) {
      return false;  // The shapes were a guess, or this is a branch that they never take.
    }
    for (const Plan::Step& step : plan.steps) {
      if (step.kernel.run) operations_ += static_cast<double>(step.operations);
    }
    arena_bytes_ = std::max(arena_bytes_, plan.arena_bytes);
    for (const Plan::Export& exported : plan.exports) {
      const int64_t bytes = plan.entries[exported.whole].room.bytes;
      if (exported.graph_output < 0 || !plan.fills(exported)) inspection_.working_bytes += bytes;
    }
    for (MemoryBlock& block : memory_of(plan, numbers_.front())) {
      inspection_.memory.push_back(std::move(block));
    }
    for (const Value output : segment.outputs) shape(output) = plan.info(output).shape;
    return true;
  }

  void add_unplanned(int index) {
    inspection_.exact = false;
    operations_ += static_cast<double>(inspection_.nodes[numbers_[index]].operations);
  }

  void add_barrier(int index, const Placement& placement) {
    const ir::Node& node = graph_.nodes[index];
    if (placement.refused) return add_unplanned(index);
    double dearest = 0;
    int next = numbers_[index] + 1;
    for (size_t body = 0; body < node.bodies.size(); ++body) {
      DryRun run(model_, program_.nodes[index].bodies[body], next, inspection_);
      next = run.end_node();
      dearest = std::max(dearest, std::move(run).follow({}, placement.bodies[body]));
    }
    const int64_t trips = trips_of(node);
    if (!node.bodies.empty() && trips == kDynamic) inspection_.exact = false;
    operations_ += dearest * static_cast<double>(trips == kDynamic ? 1 : trips);
  }

  /// kDynamic unless it is a loop over a sequence of known length.
  int64_t trips_of(const ir::Node& node) {
    const auto* loop = node.as<op::Loop>();
    if (loop == nullptr || loop->scanned == 0) return kDynamic;
    const Shape& sequence = shape(node.inputs[2 + loop->carried]);
    return sequence.rank() > 0 ? sequence[0] : kDynamic;
  }

  const runtime::CompiledModel& model_;
  const Program& program_;
  const ir::Graph& graph_;
  runtime::Wiring wiring_;
  std::vector<int> numbers_;
  Inspection& inspection_;
  std::vector<Slot> slots_;
  double operations_ = 0;
  int64_t arena_bytes_ = 0;
};

}  // namespace

std::optional<int64_t> declared_operations(const ir::Graph& graph, const ir::Node& node) {
  const auto is_known = [&](Value value) {
    return value == Value::None || graph[value].info.shape.is_static();
  };
  if (!std::ranges::all_of(node.inputs, is_known) || !std::ranges::all_of(node.outputs, is_known)) {
    return std::nullopt;
  }
  std::vector<TensorInfo> outputs(node.outputs.size());
  std::ranges::transform(node.outputs, outputs.begin(),
                         [&](Value output) { return graph[output].info; });
  return ops::operation_count(node.op, graph.operands(node), outputs);
}

void add_totals(const runtime::CompiledModel& model, Inspection& inspection) {
  for (const Port& input : inspection.inputs) {
    inspection.planned_shapes.push_back(planned_shape(input));
  }
  inspection.exact = true;
  const double operations = DryRun(model, model.program, 0, inspection)
                                .follow(inspection.planned_shapes, model.placements);
  inspection.operations = static_cast<int64_t>(std::min<double>(operations, kMostOperations));
}

}  // namespace dunnock::explain
