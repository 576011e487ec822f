#include "quantizing/rewriting.hpp"

#include <algorithm>
#include <cmath>

#include "core/types.hpp"
#include "graph/emitter.hpp"
#include "graph/packed_weights.hpp"
#include "ops/packed.hpp"
#include "passes/passes.hpp"

namespace dunnock::quantizing {
namespace {

using ir::Term;

constexpr size_t kNoLayer = SIZE_MAX;

/// The constants of blocks' scales, by the layers that own them, so that all graphs share each.
using BlockScales = std::vector<Tensor>;

/// Emits one graph's nodes anew. Values keep their numbers, and those that change get stand-ins.
class GraphWriter {
 public:
  /// Only the main graph has regions.
  GraphWriter(ir::Graph& graph, const std::vector<Layer>& layers, const Encodings& encodings,
              const Regions* regions, BlockScales& block_scales)
      : graph_(graph),
        emit_(graph, nullptr, {.nodes = INT64_MAX}),
        layers_(layers),
        encodings_(encodings),
        regions_(regions),
        block_scales_(block_scales),
        nodes_(std::exchange(graph.nodes, {})),
        stored_(graph.values.size(), Value::None),
        real_(graph.values.size()) {
    for (size_t index = 0; index < real_.size(); ++index) real_[index] = static_cast<Value>(index);
  }

  /// `layer_of` has an index or kNoLayer for each node.
  void quantize(const std::vector<size_t>& layer_of) {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      ir::Node& node = nodes_[index];
      emit_.set_layer(node.name);
      if (layer_of[index] != kNoLayer) {
        replace(node.outputs[0], add_layer(node, layers_[layer_of[index]]));
      } else if (regions_ != nullptr && regions_->is_integer[index]) {
        add_on_integers(node);
      } else {
        for (Value& input : node.inputs) {
          const bool takes_either = node.as<op::ShapeOf>() != nullptr && is_pending(input);
          if (input != Value::None)
            input = takes_either ? stored_[ir::index_of(input)] : real(input);
        }
        graph_.nodes.push_back(std::move(node));
      }
    }
    for (size_t index = 0; index < graph_.outputs.size(); ++index) {
      const Value output = real(graph_.outputs[index]);
      graph_.outputs[index] = output;
    }
  }

  void shadow(const std::vector<size_t>& layer_of, const ProbeMaker& probe_for) {
    for (size_t index = 0; index < nodes_.size(); ++index) {
      ir::Node& node = nodes_[index];
      if (layer_of[index] == kNoLayer) {
        graph_.nodes.push_back(std::move(node));
        continue;
      }
      const Value output = node.outputs[0];
      Term found = add_layer(node, layers_[layer_of[index]]);
      if (is_quantized(found.info())) found = dequantized(found, output);
      const DataType type = graph_[output].info.type;
      node.outputs[0] = graph_.add_value(graph_[output]);
      const Term right = emit_.term(node.outputs[0]);
      graph_.nodes.push_back(std::move(node));
      const Value probed = emit_.add_declared(
          {.op = probe_for(layer_of[index]), .inputs = {right.widened(), found.widened()}},
          {{DataType::Float32, right.shape()}})[0];
      graph_.nodes.push_back({.op = op::Cast{type}, .inputs = {probed}, .outputs = {output}});
    }
  }

 private:
  Term vector_of(const Floats& values) {
    return emit_.constant(Tensor::of({std::ssize(values)}, values));
  }

  Term divided(Term x, Floats factors) {
    for (float& factor : factors) factor = 1 / factor;
    return factors.empty() ? x : x * vector_of(factors);
  }

  Term dequantized(Term stored, Value value) {
    const Term x = stored.apply(op::Dequantize{});
    const Floats factors = is_8_bit(stored.type()) ? encodings_.of(value).factors : Floats();
    return factors.empty() ? x : x * vector_of(factors);
  }

  /// Whether only its integers exist so far.
  [[nodiscard]] bool is_pending(Value value) const {
    return real_[ir::index_of(value)] == Value::None;
  }

  Term real(Value value) {
    if (is_pending(value)) {
      replace(value, dequantized(emit_.term(stored_[ir::index_of(value)]), value));
    }
    return emit_.term(real_[ir::index_of(value)]);
  }

  Term stored(Value value) {
    Value& known = stored_[ir::index_of(value)];
    if (known == Value::None) {
      const Encoding encoding = encodings_.of(value);
      known = divided(real(value), encoding.factors).apply(op::Quantize{}, {}, &encoding.info);
    }
    return emit_.term(known);
  }

  void replace(Value value, Value made) {
    const bool is_stored = is_quantized(graph_[made].info);
    if (is_stored) stored_[ir::index_of(value)] = made;
    real_[ir::index_of(value)] = is_stored ? Value::None : made;
    graph_[made].name = graph_[value].name;
  }

  void add_on_integers(const ir::Node& node) {
    const Encoding result = encodings_.of(node.outputs[0]);
    ir::Node made{node.name, node.op, node.inputs};
    const size_t operands = operands_of(node).size();
    for (size_t i = 0; i < made.inputs.size(); ++i) {
      Value& input = made.inputs[i];
      if (input != Value::None) input = i < operands ? stored(input) : real(input);
    }
    if (node.as<op::Pad>() != nullptr) made.inputs.resize(2);
    if (auto* pool = std::get_if<op::Pool>(&made.op)) pool->rounding = op::Rounding::TiesToEven;
    auto* clamp = std::get_if<op::Unary>(&made.op);
    if (clamp != nullptr && clamp->kind == op::UnaryKind::Clamp && !result.factors.empty()) {
      clamp->beta = ir::kInfinity;
    }
    const std::vector<Value> outputs = emit_.add_node(std::move(made), &result.info);
    for (size_t i = 0; i < outputs.size(); ++i) replace(node.outputs[i], outputs[i]);
  }

  Term add_layer(const ir::Node& node, const Layer& layer) {
    if (layer.form == Form::Static) return add_static(node, layer);
    if (layer.is_table) {
      const Term indices = real(node.inputs[1]);
      const Term rows = layer.form == Form::Blocks
                            ? ir::unpacked_rows(packed(layer), indices)
                            : integers(layer, layer.scales).apply(op::Dequantize{}).gather(indices);
      return rows.cast(graph_[node.outputs[0]].info.type);
    }
    const Term x = equalized(node.inputs[0], layer.equalization);
    const Value bias = layer.bias.empty() ? Value::None : vector_of(layer.bias);
    if (layer.form == Form::Blocks) {
      const ir::PackedWeights weights = packed(layer);
      const auto* experts = node.as<op::PackedFullyConnected>();
      return ir::with_inputs(x, weights.columns)
          .apply(op::PackedFullyConnected{layer.bits, true, experts ? experts->experts : 1},
                 {weights.codes, weights.scales, Value::None, bias,
                  node.input(ops::packed_input::kChoices)});
    }
    constexpr auto kByRows = op::DynamicQuantization::RowAsymmetric;
    const auto* convolution = node.as<op::Convolution>();
    const Operator op =
        convolution != nullptr
            ? Operator(op::Convolution{convolution->window, convolution->groups, kByRows})
            : op::FullyConnected{kByRows};
    return x.apply(op, {integers(layer, layer.scales), bias});
  }

  Term add_static(const ir::Node& node, const Layer& layer) {
    // The fast depthwise kernels give only 8 bits.
    const bool is_wide =
        !regions_->is_wanted[ir::index_of(node.outputs[0])] && !is_depthwise(layer.reader);
    const Term x = stored(node.inputs[0]);
    const Encoding result = encodings_.of(node.outputs[0]);
    Floats scales = layer.scales;
    std::vector<int32_t> bias(scales.size());
    const double input_scale = x.info().quantization.scales[0];
    for (size_t i = 0; i < scales.size(); ++i) {
      const double steps = layer.bias.empty() ? 0 : layer.bias[i] / (input_scale * scales[i]);
      bias[i] = static_cast<int32_t>(std::clamp(std::round(steps), -0x1p30, 0x1p30));
      if (!is_wide && !result.factors.empty()) scales[i] /= result.factors[i];
    }
    std::vector<Value> operands{integers(layer, scales),
                                emit_.constant(Tensor::of({std::ssize(bias)}, bias))};
    if (node.input(3) != Value::None) operands.push_back(node.inputs[3]);
    return x.apply(node.op, operands, is_wide ? &result.wide : &result.info);
  }

  Term integers(const Layer& layer, const Floats& scales) {
    return emit_.constant(layer.integers, {scales, std::vector<int32_t>(scales.size())});
  }

  ir::PackedWeights packed(const Layer& layer) {
    const Shape& shape = layer.integers.shape();
    Tensor& scales = block_scales_[layer.owner];
    if (scales.bytes().empty()) {
      scales =
          dunnock::quantize(TensorView({shape[0], shape[1]}, layer.scales), DataType::BFloat16);
    }
    return {emit_.constant(layer.integers), emit_.constant(scales), emit_.term(Value::None),
            layer.bits, layer.reader.weights.shape()[1]};
  }

  /// Layers share the nodes, so that a load can fold them into a normalisation before.
  Term equalized(Value value, const Equalization& equalization) {
    const auto& [factors, offsets] = equalization;
    if (value != last_.input || factors != last_.equalization.factors ||
        offsets != last_.equalization.offsets) {
      const Term x = real(value);
      last_ = {value, equalization, divided(offsets.empty() ? x : x - vector_of(offsets), factors)};
    }
    return emit_.term(last_.result);
  }

  struct Equalized {
    Value input = Value::None;
    Equalization equalization{};
    Value result = Value::None;
  };

  ir::Graph& graph_;
  ir::Emitter emit_;
  const std::vector<Layer>& layers_;
  const Encodings& encodings_;
  const Regions* regions_;
  BlockScales& block_scales_;
  std::vector<ir::Node> nodes_;
  /// By the float graph's values. Each is None until it is made.
  std::vector<Value> stored_;
  std::vector<Value> real_;
  Equalized last_;
};

/// Bodies go first, while they are where `graphs_of` found them. With `probe_for`, it adds shadows.
void rewrite_graphs(ir::Module& module, const std::vector<Layer>& layers,
                    const Encodings& encodings, const std::vector<bool>& chosen,
                    const ProbeMaker& probe_for) {
  const Regions regions = find_regions(module.graph, layers, chosen, encodings.in_floats());
  const std::vector<ir::Graph*> graphs = graphs_of(module.graph);
  BlockScales scales(layers.size());
  for (size_t number = graphs.size(); number-- > 0;) {
    ir::Graph& graph = *graphs[number];
    std::vector<size_t> layer_of(graph.nodes.size(), kNoLayer);
    for (size_t index = 0; index < layers.size(); ++index) {
      if (chosen[index] && layers[index].graph == number) layer_of[layers[index].node] = index;
    }
    GraphWriter writer(graph, layers, encodings, number == 0 ? &regions : nullptr, scales);
    if (probe_for) {
      writer.shadow(layer_of, probe_for);
    } else {
      writer.quantize(layer_of);
    }
    passes::drop_unused_values(graph);
  }
}

}  // namespace

ir::Module quantized_module(ir::Module module, const std::vector<Layer>& layers,
                            const Encodings& encodings, const std::vector<bool>& chosen) {
  rewrite_graphs(module, layers, encodings, chosen, {});
  ir::verify(module.graph);
  return module;
}

ir::Module shadowed_module(ir::Module module, const std::vector<Layer>& layers,
                           const Encodings& encodings, const ProbeMaker& probe_for) {
  rewrite_graphs(module, layers, encodings, std::vector<bool>(layers.size(), true), probe_for);
  return module;
}

}  // namespace dunnock::quantizing
