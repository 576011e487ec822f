#include "backends/cpu/cpu.hpp"

#include "backends/cpu/elementwise_run.hpp"
#include "backends/cpu/half_tensors.hpp"
#include "backends/cpu/instance_normalization.hpp"
#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/operators.hpp"
#include "backends/cpu/products/byte_attention.hpp"
#include "backends/cpu/products/products.hpp"
#include "backends/cpu/stages/stage_list.hpp"
#include "core/errors.hpp"
#include "graph/jumps.hpp"

namespace dunnock::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(Isa isa, bool fp16) : isa_(isa), half_(fp16 && has_half_weights(isa)) {}

  [[nodiscard]] std::string name() const override { return "cpu"; }
  [[nodiscard]] std::string description() const override {
    return text("vector kernels for {}", to_string(isa_));
  }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph& graph,
                                                   const ir::Node& node) const override {
    if (ops::is_view(node.op)) return std::nullopt;
    const bool halves = node.input(0) != Value::None &&
                        is_half_tensor(graph[node.inputs[0]].info) && half_ &&
                        has_half_tensors(isa_) && has_half_form(graph, node);
    return ops::is_product(node.op) ? product_refusal(graph, node, halves)
                                    : operator_refusal(graph, node, halves);
  }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    std::vector<Workload> workloads;
    OpenNodes open(partition);
    std::vector<bool> before_jumps;
    // Products choose first, since they apply their followers in registers.
    for (const int index : partition.nodes) {
      const ir::Node& node = partition.graph.nodes[index];
      if (auto norm = open.is_open(index)
                          ? prepare_instance_normalization(partition.graph, index, open, isa_)
                          : std::nullopt) {
        workloads.push_back(*std::move(norm));
      }
      if (!ops::is_product(node.op) || !open.is_open(index)) continue;
      if (auto attention = prepare_byte_attention(partition.graph, index, open, isa_)) {
        workloads.push_back(*std::move(attention));
        continue;
      }
      if (before_jumps.empty() && node.as<op::Convolution>() != nullptr) {
        before_jumps = ir::values_before_jumps(partition.graph);
      }
      workloads.push_back(prepare_product(partition, index, open, before_jumps, isa_, half_));
    }
    for (const int index : partition.nodes) {
      if (ops::is_view(partition.graph.nodes[index].op) || !open.is_open(index)) continue;
      workloads.push_back(workload_of(prepare_group(partition.graph, index, open, isa_)));
    }
    return workloads;
  }

 private:
  Isa isa_;
  bool half_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(Isa isa, bool fp16) {
  return std::make_unique<CpuBackend>(isa, fp16);
}

}  // namespace dunnock::cpu
