// A back end that runs float32 fully connected layers, and leaves the rest to the next one.
//
//   dunnock inspect MODEL --plugins build -b dense,cpu,ref

#include <dunnock/plugin.hpp>
#include <numeric>

namespace {

using namespace dunnock;

/// Once for each session and set of shapes.
plugin::Kernel specialize(const Tensor& weights, const plugin::Specialization& shapes) {
  const std::int64_t units = weights.shape()[0];
  const std::int64_t depth = weights.shape()[1];
  const std::int64_t rows = shapes.nodes[0].outputs[0].info.shape.element_count() / units;
  return {"dot_products", [=](const plugin::Arguments& arguments) {
            const float* x = arguments.inputs[0].values<float>().data();
            const std::span<const float> bias = arguments.inputs[1].values<float>();
            const std::span<float> y = arguments.outputs[0].mutable_values<float>();
            arguments.threads.run(units, [&](std::int64_t unit, int /*thread*/) {
              const float* w = weights.values<float>().data() + unit * depth;
              for (std::int64_t row = 0; row < rows; ++row) {
                y[row * units + unit] = std::inner_product(w, w + depth, x + row * depth,
                                                           bias.empty() ? 0.0F : bias[unit]);
              }
            });
          }};
}

class Dense final : public plugin::Backend {
 public:
  std::string name() const override { return "dense"; }
  std::string description() const override { return "fully connected layers, as dot products"; }

  std::optional<std::string> refusal(const plugin::Node& node) const override {
    const auto* layer = std::get_if<op::FullyConnected>(&node.op);
    if (layer == nullptr) return "it runs only fully connected layers";
    if (!node.inputs[1].constant) return "its weights must be constant";
    for (const plugin::Operand& input : node.inputs) {
      if (input.info.type != DataType::Float32) return "it computes only in float32";
    }
    if (layer->dynamic_quantization != op::DynamicQuantization::None) return "it doesn't quantise";
    return std::nullopt;
  }

  /// Once for each model.
  std::vector<plugin::Workload> prepare(const plugin::Partition& partition) const override {
    std::vector<plugin::Workload> workloads;
    for (int index = 0; index < std::ssize(partition.nodes); ++index) {
      const plugin::Node& node = partition.nodes[index];
      // This is the time to pack the weights. They aren't listed as an input, so the engine's
      // copy is freed.
      const Tensor weights(*node.inputs[1].constant);
      const Value bias = node.inputs.size() > 2 ? node.inputs[2].id : Value::None;
      workloads.push_back({.nodes = {index},
                           .inputs = {node.inputs[0].id, bias},
                           .outputs = {node.outputs[0].id},
                           .specialize = std::bind_front(specialize, weights)});
    }
    return workloads;
  }
};

}  // namespace

DUNNOCK_EXPORT_BACKEND(Dense)
