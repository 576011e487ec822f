#include "backends/cpu/elementwise_run.hpp"

#include <algorithm>

#include "backends/cpu/broadcaster.hpp"
#include "backends/cpu/byte_table.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/operators.hpp"
#include "ops/broadcasting.hpp"

namespace dunnock::cpu {
namespace {

/// With as much of each of three operands, a band is 32 KiB, the smallest L1.
constexpr int64_t kRunBandBytes = 8192;

/// Nodes whose elements differ in size can't work in place. They take turns at two bands of so many
/// elements, which as floats are 4 KiB each.
constexpr int64_t kMixedBandElements = 1024;

struct RunNode {
  SpanFunction function;
  /// Indices into the run's operands. One past them is the result of the node before.
  size_t left = 0;
  size_t right = 0;
};

struct ElementwiseRun {
  static constexpr size_t kResult = Broadcaster::kMostOperands;

  std::vector<RunNode> nodes;
  std::vector<Value> operands;
  Value output = Value::None;
  double cycles = 0;
  /// Whether the results' elements differ in size.
  bool is_mixed = false;

  [[nodiscard]] bool has(Value value) const {
    return value == output || std::ranges::find(operands, value) != operands.end();
  }

  size_t place_of(Value value) {
    if (value == output) return kResult;
    if (!has(value)) operands.push_back(value);
    return std::ranges::find(operands, value) - operands.begin();
  }

  bool try_add(const ir::Graph& graph, const ir::Node& node, Isa isa) {
    SpanFunction function = span_function(graph, node, isa);
    if (!function) return false;
    is_mixed |= !nodes.empty() &&
                element_size(graph[output].info) != element_size(graph[node.outputs[0]].info);
    nodes.push_back(
        {std::move(function), place_of(node.inputs.front()), place_of(node.inputs.back())});
    output = node.outputs[0];
    cycles += elementwise_cycles(node);
    return true;
  }

  void add(const ByteTable& table) {
    const size_t place = place_of(table.input);
    nodes.push_back({table.function, place, place});
    output = table.output;
    cycles += 0.4;
  }
};

/// If a node enlarged the result, those before it would repeat their work.
bool has_room_for(const ir::Graph& graph, const ElementwiseRun& run, const ir::Node& node) {
  const TensorInfo& before = graph[run.output].info;
  return std::ranges::all_of(node.inputs, [&](Value input) {
    return run.has(input) ||
           (run.operands.size() < Broadcaster::kMostOperands && before.shape.has_rank() &&
            ops::broadcasts_into(graph[input].info.shape, before.shape));
  });
}

Stage run_stage(const ElementwiseRun& run, const Job& head) {
  const TensorInfo& output = head.known.info(run.output);
  std::vector<TensorInfo> operands;
  std::array<int64_t, ElementwiseRun::kResult + 1> sizes{};
  for (const Value operand : run.operands) {
    sizes[operands.size()] = element_size(head.known.info(operand));
    operands.push_back(head.known.info(operand));
  }
  sizes.back() = element_size(output);
  const auto apply = [&run, sizes,
                      band = run.is_mixed ? kMixedBandElements : kRunBandBytes / sizes.back()](
                         const void* const* spans, void* to, int64_t count) {
    alignas(kAlignment) std::byte between[2][kMixedBandElements * sizeof(int64_t)];
    for (int64_t first = 0; first < count; first += band) {
      std::byte* result = nullptr;
      const auto span = [&](size_t place) -> const void* {
        if (place == ElementwiseRun::kResult) return result;
        return static_cast<const std::byte*>(spans[place]) + first * sizes[place];
      };
      for (const RunNode& node : run.nodes) {
        std::byte* next = run.is_mixed && &node != &run.nodes.back()
                              ? between[result == between[0]]
                              : static_cast<std::byte*>(to) + first * sizes.back();
        node.function(span(node.left), span(node.right), next, std::min(band, count - first));
        result = next;
      }
    }
  };
  return broadcasting_stage(head, "elementwise", operands, output, apply, run.cycles);
}

}  // namespace

PreparedStage prepare_group(const ir::Graph& graph, int head, OpenNodes& open, Isa isa) {
  const ir::Node& node = graph.nodes[head];
  const auto run = std::make_shared<ElementwiseRun>();
  std::vector<int> nodes;
  const auto try_table = [&](const std::optional<ByteTable>& table) {
    if (!table) return false;
    run->add(*table);
    for (const int index : table->nodes) open.take(nodes.emplace_back(index));
    return true;
  };
  const auto try_node = [&](int index) {
    if (!run->try_add(graph, graph.nodes[index], isa)) return false;
    open.take(nodes.emplace_back(index));
    return true;
  };
  const bool is_table = try_table(table_from(graph, open, head, isa));
  // A function may hold a large table, so the head's isn't made unless something may follow it.
  const bool is_run =
      is_table ||
      (ops::is_elementwise(node.op) &&
       std::ranges::any_of(open.readers(node.outputs[0]),
                           [&](int next) { return ops::is_elementwise(graph.nodes[next].op); }) &&
       try_node(head));
  for (bool grows = is_run; grows;) {
    const int next = open.sole_consumer(run->output);
    grows = try_table(table_after(graph, open, run->output, isa)) ||
            (next != ir::kNoNode && ops::is_elementwise(graph.nodes[next].op) &&
             has_room_for(graph, *run, graph.nodes[next]) && try_node(next));
  }
  if (!is_table && nodes.size() <= 1) {
    open.take(head);
    return prepare_operator(graph, head, isa);
  }
  return {std::move(nodes),
          run->operands,
          {run->output},
          [run, &node, isa](const Specialization& known) {
            return run_stage(*run, {node, known, isa});
          }};
}

}  // namespace dunnock::cpu
