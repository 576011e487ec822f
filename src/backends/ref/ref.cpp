#include "backends/ref/ref.hpp"

#include <algorithm>

#include "backends/ref/kernels.hpp"
#include "core/float_mode.hpp"
#include "ops/copies.hpp"

namespace dunnock::ref {
namespace {

template <typename Op, typename... Others>
concept OneOf = (std::is_same_v<Op, Others> || ...);

template <typename Op>
concept Computed = !ops::Rearrangement<Op> &&
                   !OneOf<Op, op::Bitcast, op::Reshape, op::Squeeze, op::Unsqueeze, op::If,
                          op::Loop, op::ReadVariable, op::WriteVariable, op::Custom>;

void run(const Operator& op, const KernelCall& call) {
  const auto is_empty = [](const TensorInfo& info) { return info.shape.element_count() == 0; };
  if (std::ranges::all_of(call.results, is_empty)) return;
  if (ops::is_view(op)) {
    const std::span<const std::byte> bytes = call.view(0).bytes();
    return copy_bytes(call.outputs[0].mutable_bytes().data(), bytes.data(), bytes.size());
  }
  std::visit(
      [&]<typename Op>(const Op& attributes) {
        if constexpr (Computed<Op>) {
          if (call.result_shape().is_static()) require_room_to_widen(call.result_shape());
          compute(attributes, call);
        } else {
          rearrange(op, call);
        }
      },
      op);
}

Kernel specialize(const ir::Node& node, const Specialization& shapes) {
  if (ops::is_sized_by_data(node.op)) {
    fail(ErrorKind::Backend, "{} is sized by its data, so it has no kernel for fixed shapes",
         ir::describe(node));
  }
  std::vector<std::optional<TensorInfo>> infos;
  for (const ops::Operand& input : shapes.operands(node)) {
    infos.push_back(input ? std::optional(*input.info) : std::nullopt);
  }
  return {"reference", [&node, infos, results = shapes.outputs(node)](const Arguments& arguments) {
            std::vector<TensorView> views(infos.size());
            std::vector<ops::Operand> operands(infos.size());
            for (size_t i = 0; i < infos.size(); ++i) {
              if (!infos[i]) continue;
              views[i] = view_of(infos[i]->type, infos[i]->shape, arguments.inputs[i]);
              operands[i] = {&*infos[i], &views[i]};
            }
            std::vector<Tensor> outputs;
            for (size_t i = 0; i < results.size(); ++i) {
              outputs.emplace_back(
                  mutable_view_of(results[i].type, results[i].shape, arguments.outputs[i]),
                  nullptr);
            }
            run(node.op, {ops::Operands(std::move(operands)), results, outputs});
          }};
}

class ReferenceBackend final : public Backend {
 public:
  [[nodiscard]] std::string name() const override { return "ref"; }
  [[nodiscard]] std::string description() const override {
    return "plain kernels for every operator, on one thread";
  }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph&,
                                                   const ir::Node& node) const override {
    if (node.as<op::Custom>() == nullptr) return std::nullopt;
    return node.refusal.empty() ? "it has no kernel for this custom operator" : node.refusal;
  }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    std::vector<Workload> workloads;
    for (const int index : partition.nodes) {
      const ir::Node& node = partition.graph.nodes[index];
      if (ops::is_view(node.op)) continue;
      workloads.push_back(
          {{index}, node.inputs, node.outputs, [&node](const Specialization& shapes) {
             return specialize(node, shapes);
           }});
    }
    return workloads;
  }
};

}  // namespace

std::unique_ptr<Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

std::vector<Tensor> evaluate(const Operator& op, const ops::Operands& inputs,
                             const TensorInfo* result) {
  const FloatMode mode;
  for (const ops::Operand& input : inputs) {
    const bool needs_values = !std::holds_alternative<op::ShapeOf>(op);
    if (input && (!input->shape.is_static() || (needs_values && input.values == nullptr))) {
      fail(ErrorKind::InvalidArgument, "{} can't be evaluated, since its input of {} isn't known",
           ops::name_of(op), to_string(*input.info));
    }
  }
  const std::vector<TensorInfo> results = ops::infer(op, inputs, result);
  std::vector<Tensor> outputs(results.size());
  for (size_t i = 0; i < results.size() && !ops::is_sized_by_data(op); ++i) {
    outputs[i] = uninitialized_tensor(results[i].type, results[i].shape);
  }
  run(op, {inputs, results, outputs});
  return outputs;
}

}  // namespace dunnock::ref
