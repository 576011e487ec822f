#include "runtime/custom_backend.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"
#include "graph/custom.hpp"
#include "runtime/tensor_views.hpp"

namespace dunnock::runtime {
namespace {

Kernel specialize(const CustomOperator& custom, const ir::Node& node,
                  const Specialization& shapes) {
  TensorViews views(ir::custom_inputs(shapes.operands(node)), shapes.outputs(node));
  return {ops::name_of(node.op), [&custom, &op = *node.as<op::Custom>(),
                                  views = std::move(views)](const Arguments& arguments) mutable {
            views.bind(arguments);
            ir::call_operator(ErrorKind::Backend, [&] {
              custom.run({op, views.input_infos, views.output_infos}, views.inputs, views.outputs);
            });
          }};
}

class CustomBackend final : public Backend {
 public:
  explicit CustomBackend(ir::CustomOperators operators) : operators_(std::move(operators)) {}

  [[nodiscard]] std::string name() const override { return std::string(kCustomBackend); }
  [[nodiscard]] std::string description() const override { return "the program's own operators"; }

  [[nodiscard]] std::optional<std::string> refusal(const ir::Graph&,
                                                   const ir::Node& node) const override {
    if (find(node) != nullptr) return std::nullopt;
    return unregistered_reason(node);
  }

  [[nodiscard]] std::vector<Workload> prepare(const Partition& partition) const override {
    std::vector<Workload> workloads;
    for (const int index : partition.nodes) {
      const ir::Node& node = partition.graph.nodes[index];
      try {
        std::ignore = outputs(partition.graph, node, partition.graph.operands(node));
      } catch (const Error& error) {
        // No other back end could step in, so this isn't reported as the failure of one.
        const bool is_backend = error.kind() == ErrorKind::Backend;
        fail(is_backend ? ErrorKind::Unsupported : error.kind(), "{}: {}", ir::describe(node),
             error.what());
      }
      workloads.push_back({{index},
                           node.inputs,
                           node.outputs,
                           [&custom = *find(node), &node](const Specialization& shapes) {
                             return specialize(custom, node, shapes);
                           }});
    }
    return workloads;
  }

  /// Later nodes have relied on the graph's shapes, so the operator must keep to them.
  [[nodiscard]] std::vector<TensorInfo> outputs(const ir::Graph& graph, const ir::Node& node,
                                                const ops::Operands& inputs) const {
    std::vector<std::optional<TensorInfo>> declared(node.outputs.size());
    for (size_t i = 0; i < declared.size(); ++i) declared[i] = graph[node.outputs[i]].info;
    std::vector<TensorInfo> given =
        ir::infer_custom(*find(node), *node.as<op::Custom>(), inputs, declared);
    for (size_t i = 0; i < given.size(); ++i) {
      if (compatible(given[i].shape, declared[i]->shape)) continue;
      invalid(
          "the custom operator gives {} as output {}, but the network was made with {}; "
          "a file's shapes are taken on trust only if it is loaded without the operator",
          to_string(given[i]), i, to_string(*declared[i]));
    }
    return given;
  }

 private:
  [[nodiscard]] const CustomOperator* find(const ir::Node& node) const {
    const op::Custom& op = *node.as<op::Custom>();
    return ir::find_operator(operators_, op.name, op.domain);
  }

  ir::CustomOperators operators_;
};

}  // namespace

std::string unregistered_reason(const ir::Node& node) {
  return text(
      "this {} operator isn't implemented; a program can supply it in Options::custom_operators",
      node.as<op::Custom>()->domain.empty() ? "custom" : "ONNX");
}

std::unique_ptr<Backend> make_custom_backend(const Options& options) {
  return std::make_unique<CustomBackend>(options.custom_operators);
}

std::vector<TensorInfo> custom_outputs(const Backend& backend, const ir::Graph& graph,
                                       const ir::Node& node, const ops::Operands& inputs) {
  std::vector<TensorInfo> outputs =
      static_cast<const CustomBackend&>(backend).outputs(graph, node, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].shape.is_static()) continue;
    invalid("the custom operator gives {} as output {}, but a run needs every dimension",
            to_string(outputs[i]), i);
  }
  return outputs;
}

}  // namespace dunnock::runtime
