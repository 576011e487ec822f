#include "backends/cpu/products/fusion.hpp"

#include <algorithm>

#include "backends/cpu/products/dense.hpp"
#include "backends/cpu/products/depthwise_layer.hpp"
#include "backends/cpu/products/matmul.hpp"
#include "backends/cpu/products/transposed.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::cpu {
namespace {

const ir::Node& node_of(const AnyLayer& layer) {
  return *std::visit([](const auto& each) { return each.node; }, layer);
}

/// How a layer's kernel wants an 8-bit input, if that may differ from how the tensor holds it.
std::optional<ActivationEncoding> wanted_by(const AnyLayer& layer) {
  if (const auto* dense = std::get_if<DenseLayer>(&layer)) return dense->weights->operand;
  if (std::get<DepthwiseLayer>(layer).weights->bytes) return std::nullopt;
  return ActivationEncoding{};
}

class FusedStages {
 public:
  FusedStages(const Fusion& fusion, const Specialization& shapes)
      : fusion_(fusion), shapes_(shapes) {
    for (const Value input : fusion.inputs) {
      sources_.emplace_back(input,
                            StageSource{StageSource::Kind::Input, static_cast<int>(sources_.size()),
                                        byte_count(shapes.info(input))});
    }
  }

  Kernel kernel() && {
    for (const PreparedStage& feeder : fusion_.feeders) add_plain(feeder);
    const AnyLayer& last = fusion_.layers.back();
    const bool broadcasts = fusion_.cut_short && shapes_.info(epilogue_of(last).operand).shape !=
                                                     shapes_.info(node_of(last).outputs[0]).shape;
    LayerLinks links;
    for (const AnyLayer& layer : fusion_.layers) {
      const AnyLayer& taken = &layer == &last && broadcasts ? *fusion_.cut_short : layer;
      const Value output = epilogue_of(taken).output;
      links.input = source_of(node_of(taken).inputs[0]);
      links.operand = source_of(epilogue_of(taken).operand);
      const bool encodes = &layer != &last && is_8_bit(shapes_.info(output).type);
      links.encoding = encodes ? wanted_by(*(&layer + 1)) : std::nullopt;
      if (!is_empty(output)) {
        sources_.emplace_back(
            output, std::visit([&](const auto& each) { return add(each, links); }, taken));
      }
      links.follows_layer = true;
      links.input_is_encoded = links.encoding.has_value();
    }
    if (broadcasts) {
      for (const PreparedStage& stage : fusion_.rest) add_plain(stage);
    }
    if (fusion_.pool) add_plain(*fusion_.pool);
    return std::move(list_).kernel(shapes_.threads());
  }

 private:
  /// What is empty has no stage, and isn't read.
  [[nodiscard]] bool is_empty(Value value) const { return byte_count(shapes_.info(value)) == 0; }

  [[nodiscard]] StageSource source_of(Value value) const {
    const auto found = std::ranges::find(sources_, value, &std::pair<Value, StageSource>::first);
    return found == sources_.end() ? StageSource{} : found->second;
  }

  void add_plain(const PreparedStage& prepared) {
    const Value output = prepared.outputs[0];
    if (is_empty(output)) return;
    std::vector<StageSource> inputs;
    inputs.reserve(prepared.inputs.size());
    for (const Value input : prepared.inputs) inputs.push_back(source_of(input));
    sources_.emplace_back(output, list_.add(prepared.specialize(shapes_), std::move(inputs),
                                            byte_count(shapes_.info(output))));
  }

  StageSource add(const DenseLayer& layer, const LayerLinks& links) {
    if (layer.node->as<op::TransposedConvolution>() != nullptr) {
      return add_transposed(list_, layer, links.input, shapes_);
    }
    return add_dense(list_, layer, geometry_of(*layer.node, shapes_), links, shapes_.threads());
  }

  StageSource add(const DepthwiseLayer& layer, const LayerLinks& links) {
    return add_depthwise(list_, layer, links, shapes_);
  }

  StageSource add(const WinogradLayer& layer, const LayerLinks& links) {
    return add_whole(winograd_kernel(layer, shapes_), layer.epilogue, links, Value::None);
  }

  StageSource add(const NarrowLayer& layer, const LayerLinks& links) {
    return add_whole(narrow_kernel(layer, fusion_.partner ? &*fusion_.partner : nullptr, shapes_),
                     layer.epilogue, links, layer.node->input(ops::packed_input::kChoices));
  }

  StageSource add(const ProductLayer<RuntimeOperand>& layer, const LayerLinks& links) {
    return add_whole(matmul_kernel(*layer.graph, *layer.node, layer.epilogue, shapes_, layer.isa),
                     layer.epilogue, links, layer.node->inputs[1]);
  }

  StageSource add_whole(Kernel kernel, const Epilogue& epilogue, const LayerLinks& links,
                        Value third) {
    return list_.add({std::move(kernel)}, {links.input, links.operand, source_of(third)},
                     byte_count(shapes_.info(epilogue.output)));
  }

  const Fusion& fusion_;
  const Specialization& shapes_;
  StageList list_;
  std::vector<std::pair<Value, StageSource>> sources_;
};

}  // namespace

const Epilogue& epilogue_of(const AnyLayer& layer) {
  return std::visit([](const auto& each) -> const Epilogue& { return each.epilogue; }, layer);
}

Kernel fused_kernel(const Fusion& fusion, const Specialization& shapes) {
  return FusedStages(fusion, shapes).kernel();
}

}  // namespace dunnock::cpu
