#include "backends/opencl/subgraph.hpp"

#include <algorithm>
#include <unordered_set>

#include "backends/opencl/product_form.hpp"
#include "ops/attention.hpp"

namespace dunnock::opencl {
namespace {

bool holds(const Partition& partition, int node) {
  return std::ranges::binary_search(partition.nodes, node);
}

bool is_read_outside(const Partition& partition, Value value) {
  const auto needs_elements = [&](int reader) {
    // A ShapeOf among the partition's nodes is folded in the same plan.
    const bool is_folded = partition.graph.nodes[reader].as<op::ShapeOf>() != nullptr &&
                           reader < partition.nodes.back();
    return !holds(partition, reader) && !is_folded;
  };
  return partition.links.is_output(value) ||
         std::ranges::any_of(partition.links.consumers(value), needs_elements);
}

void add_inputs(const Partition& partition, int index, bool is_packed, Subgraph& subgraph) {
  const ir::Node& node = partition.graph.nodes[index];
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const Value input = node.inputs[i];
    if (input == Value::None || ops::sizes_output(node.op, i)) continue;
    if (is_packed && is_among_weights(node, i)) continue;
    const Tensor* constant = partition.graph.constant(input);
    // The host may have to copy out a view of a constant.
    const bool crosses = constant == nullptr ? !holds(partition, partition.links.producer(input))
                                             : ops::is_view(node.op);
    const DeviceType element = element_of(partition.graph[input].info.type);
    if (crosses && std::ranges::count(subgraph.inputs, input) == 0) {
      subgraph.inputs.push_back(input);
      subgraph.arrays[input] = {element, nullptr, static_cast<int>(input)};
    } else if (constant != nullptr && !subgraph.arrays.contains(input)) {
      subgraph.arrays[input] = {element, subgraph.engine->device.upload(constant->bytes())};
    }
  }
}

/// The values whose bytes matter: to the host, to a Bitcast, or as an Attention's cache.
std::unordered_set<Value> exact_values(const Subgraph& subgraph) {
  std::unordered_set<Value> exact(subgraph.outputs.begin(), subgraph.outputs.end());
  for (auto index = subgraph.nodes.rbegin(); index != subgraph.nodes.rend(); ++index) {
    const ir::Node& node = subgraph.graph.nodes[*index];
    exact.insert(
        node.outputs.begin() + (node.as<op::Attention>() != nullptr ? 1 : node.outputs.size()),
        node.outputs.end());
    if (node.as<op::Bitcast>() != nullptr ||
        (ops::is_view(node.op) && exact.contains(node.outputs[0]))) {
      exact.insert(node.inputs[0]);
    }
  }
  // One kernel stores all its siblings' results.
  for (const auto& [first, weights] : subgraph.weights) {
    const auto result = [&](int index) { return subgraph.graph.nodes[index].outputs[0]; };
    if (std::ranges::none_of(weights.nodes,
                             [&](int index) { return exact.contains(result(index)); }))
      continue;
    for (const int index : weights.nodes) exact.insert(result(index));
  }
  return exact;
}

/// Under `fp16`, what comes of a product is stored in halves. Masks and positions don't, and would
/// not fit in them.
void add_results(Subgraph& subgraph) {
  const std::unordered_set<Value> exact = exact_values(subgraph);
  std::unordered_set<Value> rounded;
  for (const int index : subgraph.nodes) {
    const ir::Node& node = subgraph.graph.nodes[index];
    const bool is_rounded =
        subgraph.engine->fp16 &&
        (ops::is_product(node.op) ||
         std::ranges::any_of(node.inputs, [&](Value input) { return rounded.contains(input); }));
    for (const Value output : node.outputs) {
      const DataType type = subgraph.graph[output].info.type;
      Array array{element_of(type), nullptr, static_cast<int>(output)};
      if (is_rounded && type == DataType::Float32) rounded.insert(output);
      if (ops::is_view(node.op)) {
        const Array& viewed = subgraph.arrays.at(node.inputs[0]);
        array.block = viewed.block;
        if (node.as<op::Bitcast>() == nullptr) array.element = viewed.element;
      } else if (rounded.contains(output) && !exact.contains(output)) {
        array.element = DeviceType::Half;
      }
      subgraph.arrays[output] = array;
    }
  }
}

void add_growths(const ir::Node& node, Subgraph& subgraph) {
  if (node.as<op::Attention>() == nullptr) return;
  for (size_t side = 0; side + 1 < node.outputs.size(); ++side) {
    const Growth growth{node.inputs[ops::attention_input::kPastKeys + side],
                        node.outputs[1 + side]};
    if (std::ranges::count(subgraph.inputs, growth.from) > 0 &&
        std::ranges::count(subgraph.outputs, growth.to) > 0) {
      subgraph.growths.push_back(growth);
    }
  }
}

void add_activation(const ir::Node& node, Subgraph& subgraph) {
  constexpr size_t kMostActivations = 3;
  const auto* unary = node.as<op::Unary>();
  if (unary == nullptr || unary->kind == op::UnaryKind::Clamp) return;
  const int before = subgraph.edges.fusible_producer(node.inputs[0]);
  if (before != ir::kNoNode && ops::is_product(subgraph.graph.nodes[before].op) &&
      subgraph.graph[node.inputs[0]].info.type == DataType::Float32 &&
      subgraph.activations.size() < kMostActivations &&
      std::ranges::count(subgraph.activations, unary->kind) == 0) {
    subgraph.activations.push_back(unary->kind);
  }
}

/// The product, and any later ones that can be launched with it, such as those for an attention's
/// queries, keys and values. They read the same input, and have nothing to fuse.
std::vector<int> siblings_of(const Partition& partition, const OpenNodes& open, int first) {
  const ir::Graph& graph = partition.graph;
  const ir::Node& eldest = graph.nodes[first];
  const auto is_plain = [&](int index) {
    const ir::Node& node = graph.nodes[index];
    const auto has_no_follower = [&](int reader) {
      while (reader != ir::kNoNode && ops::is_view(graph.nodes[reader].op)) {
        reader = open.sole_consumer(graph.nodes[reader].outputs[0]);
      }
      return reader == ir::kNoNode || !ops::is_elementwise(graph.nodes[reader].op);
    };
    return node.as<op::FullyConnected>() != nullptr && node.inputs[0] == eldest.inputs[0] &&
           has_constant_weights(graph, node) &&
           graph[node.inputs[1]].info.type == DataType::Float32 &&
           graph[node.inputs[1]].info == graph[eldest.inputs[1]].info &&
           (node.input(2) == Value::None || graph[node.inputs[2]].constant) &&
           has_no_follower(open.sole_consumer(node.outputs[0]));
  };
  std::vector<int> siblings{first};
  if (!is_plain(first)) return siblings;
  for (const int other : partition.links.consumers(eldest.inputs[0])) {
    if (other > siblings.back() && holds(partition, other) && is_plain(other)) {
      siblings.push_back(other);
    }
  }
  return siblings;
}

/// The LayerNormalization that only these products read, if they can do it. That saves a launch,
/// but each of a row's work-groups has to go through the row's statistics.
int normalization_of(const Subgraph& subgraph, const std::vector<int>& products) {
  const ir::Graph& graph = subgraph.graph;
  const ir::Node& first = graph.nodes[products.front()];
  const TensorInfo& weights = graph[first.inputs[1]].info;
  const int before = subgraph.edges.producer(first.inputs[0]);
  if (!subgraph.engine->device.profile().is_large || subgraph.engine->fp16 ||
      before == ir::kNoNode || first.as<op::FullyConnected>() == nullptr ||
      weights.type != DataType::Float32 || weights.shape[1] % 4 != 0 ||
      !std::ranges::equal(subgraph.edges.readers(first.inputs[0]), products)) {
    return ir::kNoNode;
  }
  const ir::Node& node = graph.nodes[before];
  const auto* norm = node.as<op::LayerNormalization>();
  const auto is_constant = [&](Value value, const Shape& shape) {
    return value == Value::None || (graph[value].constant && graph[value].info.shape == shape);
  };
  const TensorInfo& x = graph[node.inputs[0]].info;
  const bool fits = norm != nullptr && x.type == DataType::Float32 && x.shape.has_rank() &&
                    (norm->axis == -1 || norm->axis == x.shape.rank() - 1) &&
                    is_constant(node.input(1), {weights.shape[1]}) &&
                    is_constant(node.input(2), {weights.shape[1]}) &&
                    is_constant(first.input(2), {weights.shape[0]});
  return fits ? before : ir::kNoNode;
}

/// The depthwise convolution and any Clamp before a pointwise one, if that can make its own input
/// in less than the time of a launch. Each of its blocks of columns makes all of that again.
std::vector<int> depthwise_before(const Subgraph& subgraph, int product) {
  constexpr int64_t kMostTapsInUnit = 40'000;
  constexpr int64_t kBlockColumns = 32;
  const ir::Graph& graph = subgraph.graph;
  const Device& device = subgraph.engine->device;
  const ir::Node& node = graph.nodes[product];
  const Weights& own = subgraph.weights.at(product);
  const Shape& x = graph[node.inputs[0]].info.shape;
  if (!device.profile().is_large || subgraph.engine->fp16 ||
      node.as<op::Convolution>() == nullptr || own.format != Weights::Format::Reals ||
      own.groups > 1 || own.inputs % 4 != 0 || !x.is_static() || x.rank() != 4 ||
      form_of(subgraph, node, &own, x).axes > 0) {
    return {};
  }
  std::vector<int> before{subgraph.edges.fusible_producer(node.inputs[0])};
  if (before[0] == ir::kNoNode) return {};
  if (const auto* unary = graph.nodes[before[0]].as<op::Unary>();
      unary != nullptr && unary->kind == op::UnaryKind::Clamp) {
    before.insert(before.begin(),
                  subgraph.edges.fusible_producer(graph.nodes[before[0]].inputs[0]));
  }
  const auto found = subgraph.weights.find(before[0]);
  if (found == subgraph.weights.end() || found->second.format != Weights::Format::Depthwise)
    return {};
  const ir::Node& depthwise = graph.nodes[before[0]];
  const Shape& window = graph[depthwise.inputs[1]].info.shape;
  const bool fits = depthwise.as<op::Convolution>() != nullptr && found->second.outputs == 1 &&
                    window[1] == window[2] && window[1] <= 5 &&
                    graph[depthwise.inputs[0]].info.shape.element_count() > 0 &&
                    x.element_count() <= kMostTapsInUnit * device.limits().compute_units /
                                             found->second.taps /
                                             divide_up(own.outputs, kBlockColumns);
  return fits ? before : std::vector<int>();
}

}  // namespace

Engine::Engine(const Options& options)
    : device(options.device),
      cache(options.cache_folder),
      compiler(device, cache, options.context ? options.context->threads() : options.threads),
      fp16(options.fp16),
      tune(options.tune),
      tuning_progress(options.tuning_progress),
      working_bytes(options.limits.total_bytes) {
  for (const DmaBuffer& buffer : options.dma_buffers) {
    imports.push_back({buffer.mapping, device.borrow(buffer.descriptor, buffer.mapping.size())});
  }
}

Subgraph prepare_subgraph(const std::shared_ptr<const Engine>& engine, const Partition& partition,
                          std::vector<Filling>& fillings) {
  const ir::Graph& graph = partition.graph;
  Subgraph subgraph{
      engine, graph, OpenNodes(partition), {partition.nodes.begin(), partition.nodes.end()}};
  std::unordered_set<int> packed;
  std::string summary;
  for (const int index : partition.nodes) {
    const ir::Node& node = graph.nodes[index];
    if (has_constant_weights(graph, node) && !packed.contains(index)) {
      const std::vector<int> siblings = siblings_of(partition, subgraph.edges, index);
      packed.insert(siblings.begin(), siblings.end());
      subgraph.weights[index] =
          pack_weights(engine->device, graph, siblings, normalization_of(subgraph, siblings),
                       engine->fp16, partition.team, fillings);
      subgraph.weights[index].depthwise = depthwise_before(subgraph, index);
    }
    add_inputs(partition, index, packed.contains(index), subgraph);
    for (const Value output : node.outputs) {
      if (is_read_outside(partition, output)) subgraph.outputs.push_back(output);
    }
    add_growths(node, subgraph);
    add_activation(node, subgraph);
    summary += ops::name_of(node.op) + to_string(graph[node.outputs[0]].info);
  }
  add_results(subgraph);
  std::ranges::sort(subgraph.activations);
  subgraph.tilings = choose_tilings(subgraph);
  subgraph.digest = std::hash<std::string>{}(summary);
  return subgraph;
}

}  // namespace dunnock::opencl
