#include "quantizing/layers.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/types.hpp"
#include "ops/packed.hpp"
#include "ops/rearrangement.hpp"
#include "quantizing/regions.hpp"

namespace dunnock::quantizing {
namespace {

// With fewer weights, quantising the input takes longer than the product does.
constexpr int64_t kLeastWeights = 64;
// The passes keep a table of this many narrow, and look up its rows before they widen them.
constexpr int64_t kLeastTable = int64_t{1} << 16;

bool is_pointwise(const op::Convolution& op, const Shape& weights) {
  const auto are_all = [](const std::vector<int64_t>& values, int64_t wanted) {
    return std::ranges::count(values, wanted) == std::ssize(values);
  };
  return op.groups == 1 && product(weights, 1, weights.rank() - 1) == 1 &&
         are_all(op.window.strides, 1) && are_all(op.window.pads_before, 0) &&
         are_all(op.window.pads_after, 0);
}

/// Whether rows that are looked up go on to multiply other data, as a rotary embedding's do.
bool holds_factors(const ir::Graph& graph, const ir::Links& links, Value rows) {
  constexpr size_t kMostFollowed = 64;
  std::vector<Value> moved{rows};
  for (size_t next = 0; next < std::min(moved.size(), kMostFollowed); ++next) {
    for (const int index : links.consumers(moved[next])) {
      const ir::Node& node = graph.nodes[index];
      const auto* binary = node.as<op::Binary>();
      if (node.as<op::Rotary>() != nullptr ||
          (binary != nullptr && binary->kind == op::BinaryKind::Multiply &&
           !graph[node.inputs[0]].constant && !graph[node.inputs[1]].constant)) {
        return true;
      }
      if (ops::is_view(node.op) || ops::is_rearrangement(node.op) || node.as<op::Cast>()) {
        moved.push_back(node.outputs[0]);
      }
    }
  }
  return false;
}

class LayerFinder {
 public:
  LayerFinder(ir::Graph& graph, const Policy& policy)
      : graphs_(graphs_of(graph)), policy_(policy), all_bytes_(constant_bytes(graph)) {}

  std::vector<Layer> find() && {
    // Products come first, so that each owns the rounding of a table that is tied to it.
    for (const bool tables : {false, true}) {
      for (size_t graph = 0; graph < graphs_.size(); ++graph) {
        const ir::Links links(*graphs_[graph]);
        for (size_t node = 0; node < graphs_[graph]->nodes.size(); ++node) {
          Layer layer{graph, node, graphs_[graph]->nodes[node].name};
          if (layer.name.empty()) layer.name = ops::name_of(graphs_[graph]->nodes[node].op);
          if (tables ? describe_table(layer, links) : describe_product(layer)) {
            layers_.push_back(std::move(layer));
          }
        }
      }
      if (tables) continue;
      drop_lone_depthwise();
      drop_small_convolutions();
    }
    share_weights();
    return std::move(layers_);
  }

 private:
  static std::string_view contents_of(const Tensor& tensor) {
    return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
  }

  void choose_matrix_form(Layer& layer, bool needs_blocks) const {
    const bool is_long = layer.reader.weights.shape()[1] >= ops::kRoundedInputs;
    if (is_long && policy_.weights == WeightType::Int4) layer.bits = 4;
    // A few of a language model's channels are a thousand times the rest, in some tokens.
    if (needs_blocks || layer.bits == 4 || (is_long && policy_.is_language_model)) {
      layer.form = Form::Blocks;
    }
  }

  bool describe_product(Layer& layer) {
    ir::Graph& graph = *graphs_[layer.graph];
    ir::Node& node = graph.nodes[layer.node];
    const bool is_packed = node.as<op::PackedFullyConnected>() != nullptr;
    if (!is_packed && !ops::has_weights(node.op)) return false;
    const Tensor* weights = graph.constant(node.inputs[1]);
    const Value bias = node.input(is_packed ? size_t{ops::packed_input::kBias} : 2);
    if (weights == nullptr || !is_float(weights->type()) ||
        graph[node.inputs[0]].info.type != DataType::Float32 ||
        weights->shape().element_count() < kLeastWeights ||
        (bias != Value::None && !graph[bias].constant)) {
      return false;
    }
    Reader& reader = layer.reader;
    reader.weights = weights->type() == DataType::Float32 ? *weights : dequantize(*weights);
    if (!are_finite(reader.weights.values<float>()) || !are_finite(bias_of(graph, node))) {
      return false;
    }
    const auto* convolution = node.as<op::Convolution>();
    const auto* transposed = node.as<op::TransposedConvolution>();
    if (convolution != nullptr || transposed != nullptr) {
      layer.is_convolution = true;
      reader.groups = convolution != nullptr ? convolution->groups : transposed->groups;
      if (policy_.is_calibrated && layer.graph == 0 && !policy_.is_language_model) {
        layer.form = Form::Static;
        return true;
      }
      const Shape shape = reader.weights.shape();
      // The others have few weights, and would be no faster.
      if (transposed != nullptr || is_depthwise(reader) || is_thin(reader)) return false;
      if (!is_pointwise(*convolution, shape)) return true;
      reader.weights = reader.weights.reshaped({shape[0], shape[-1]});
      node.op.emplace<op::FullyConnected>();
      node.inputs[1] =
          graph.add_value({"", {DataType::Float32, reader.weights.shape()}, reader.weights});
    }
    choose_matrix_form(layer, is_packed);
    return true;
  }

  bool describe_table(Layer& layer, const ir::Links& links) {
    const ir::Graph& graph = *graphs_[layer.graph];
    const ir::Node& node = graph.nodes[layer.node];
    const auto* gather = node.as<op::Gather>();
    const Tensor* table = gather != nullptr ? graph.constant(node.inputs[0]) : nullptr;
    if (table == nullptr || gather->axis != 0 || gather->batch_dimensions != 0 ||
        !is_float(table->type()) || table->type() == DataType::Float64 ||
        table->shape().rank() != 2 || table->shape().element_count() < kLeastTable ||
        table->shape()[1] < ops::kRoundedInputs || holds_factors(graph, links, node.outputs[0])) {
      return false;
    }
    layer.is_table = true;
    layer.reader.weights = table->type() == DataType::Float32 ? *table : dequantize(*table);
    choose_matrix_form(layer, false);
    // A look-up is no faster for it, so a table has to be a fair part of the model's size.
    return 32 * std::ssize(table->bytes()) >= all_bytes_ &&
           are_finite(layer.reader.weights.values<float>());
  }

  /// One that would take floats and give floats costs more in conversions than it gains.
  void drop_lone_depthwise() {
    const ir::Graph& graph = *graphs_[0];
    const ir::Links links(graph);
    const Regions regions = find_regions(graph, layers_, std::vector<bool>(layers_.size(), true),
                                         std::vector<bool>(graph.nodes.size()));
    std::erase_if(layers_, [&](const Layer& layer) {
      if (layer.form != Form::Static || !is_depthwise(layer.reader)) return false;
      const ir::Node& node = graph.nodes[layer.node];
      const int maker = links.producer(node.inputs[0]);
      return (maker == ir::kNoNode || !regions.is_integer[maker]) &&
             !regions.is_wanted[ir::index_of(node.outputs[0])];
    });
  }

  /// Each pixel has a scale to find, which takes longer than a small layer's product does. They
  /// stay in float if that adds little to the size.
  void drop_small_convolutions() {
    constexpr int64_t kSmall = 4096;
    const auto is_small = [&](const Layer& layer) {
      return layer.is_convolution && layer.form != Form::Static &&
             layer.reader.weights.shape().element_count() < kSmall;
    };
    int64_t bytes = 0;
    for (const Layer& layer : layers_) {
      bytes += is_small(layer) ? std::ssize(layer.reader.weights.bytes()) : 0;
    }
    if (8 * bytes < all_bytes_) std::erase_if(layers_, is_small);
  }

  void share_weights() {
    std::map<std::string_view, size_t> owners;
    for (size_t index = 0; index < layers_.size(); ++index) {
      Layer& layer = layers_[index];
      layer.owner = index;
      // A static layer's weights follow its own input's factors.
      if (layer.form == Form::Static) continue;
      const size_t first =
          owners.try_emplace(contents_of(layer.reader.weights), index).first->second;
      Layer& owner = layers_[first];
      if (first == index || owner.form != layer.form ||
          owner.reader.groups != layer.reader.groups ||
          owner.reader.weights.shape() != layer.reader.weights.shape()) {
        continue;
      }
      layer.owner = first;
      layer.is_shared = owner.is_shared = true;
      owner.is_tied = owner.is_tied || layer.is_table;
    }
  }

  std::vector<ir::Graph*> graphs_;
  Policy policy_;
  int64_t all_bytes_;
  std::vector<Layer> layers_;
};

}  // namespace

std::vector<ir::Graph*> graphs_of(ir::Graph& graph) {
  std::vector<ir::Graph*> graphs{&graph};
  for (size_t next = 0; next < graphs.size(); ++next) {
    for (ir::Node& node : graphs[next]->nodes) {
      for (ir::Graph& body : node.bodies) graphs.push_back(&body);
    }
  }
  return graphs;
}

std::vector<Layer> find_layers(ir::Graph& graph, const Policy& policy) {
  return LayerFinder(graph, policy).find();
}

Floats bias_of(const ir::Graph& graph, const ir::Node& node) {
  const bool is_packed = node.as<op::PackedFullyConnected>() != nullptr;
  const Tensor* bias = graph.constant(node.input(is_packed ? size_t{ops::packed_input::kBias} : 2));
  if (bias == nullptr) return {};
  return {bias->values<float>().begin(), bias->values<float>().end()};
}

int64_t constant_bytes(ir::Graph graph) {
  std::set<const std::byte*> counted;
  int64_t total = 0;
  for (const ir::Graph* each : graphs_of(graph)) {
    for (const ir::ValueData& value : each->values) {
      if (!value.constant) continue;
      const std::span<const std::byte> bytes = value.constant->bytes();
      if (counted.insert(bytes.data()).second) total += std::ssize(bytes);
    }
  }
  return total;
}

}  // namespace dunnock::quantizing
