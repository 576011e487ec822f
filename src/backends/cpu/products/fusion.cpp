// Chooses each product's algorithm, and the nodes that go into one workload with it.

#include <algorithm>
#include <variant>

#include "backends/cpu/operators.hpp"
#include "backends/cpu/products/chain.hpp"
#include "backends/cpu/products/dense.hpp"
#include "backends/cpu/products/matmul.hpp"
#include "backends/cpu/products/packed_layer.hpp"
#include "backends/cpu/products/products.hpp"
#include "backends/cpu/products/sequence.hpp"
#include "backends/cpu/products/transposed.hpp"
#include "backends/cpu/products/winograd_layer.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::cpu {
namespace {

using ops::packed_input::kChoices;

/// A product with no weights to prepare.
struct RuntimeOperand {};

using LastLayer = std::variant<DenseLayer, DepthwiseLayer, WinogradLayer, NarrowLayer,
                               ProductLayer<RuntimeOperand>>;

/// One product, or a chain around a depthwise one.
struct Fusion {
  std::optional<DenseLayer> head;
  /// Set if a pointwise layer follows it. Otherwise a depthwise layer is the last.
  std::optional<DepthwiseLayer> depthwise;
  LastLayer last;
  /// For a last layer with narrow weights: one of the same input that makes its epilogue's operand.
  std::optional<NarrowLayer> partner;
  /// For a run in which the epilogue's operand turns out to broadcast: the last layer with its
  /// epilogue cut short, and the rest of that on their own.
  std::optional<LastLayer> cut_short;
  std::vector<Workload> rest;
  std::vector<Value> inputs;
};

const Epilogue& epilogue_of(const LastLayer& layer) {
  return std::visit([](const auto& each) -> const Epilogue& { return each.epilogue; }, layer);
}

const ir::Node& node_of(const LastLayer& layer) {
  return *std::visit([](const auto& each) { return each.node; }, layer);
}

Kernel own_kernel(const DenseLayer& layer, const Specialization& shapes) {
  if (layer.node->as<op::TransposedConvolution>() != nullptr)
    return transposed_kernel(layer, shapes);
  return dense_kernel(layer, geometry_of(*layer.node, shapes), shapes.threads());
}

std::vector<SequencedKernel> layer_parts(const Fusion& fusion, const LastLayer& last,
                                         const Specialization& shapes) {
  const Value output = epilogue_of(last).output;
  DepthwiseChain chain{fusion.head ? &*fusion.head : nullptr, std::get_if<DepthwiseLayer>(&last)};
  const auto* dense = std::get_if<DenseLayer>(&last);
  Kernel kernel;
  if (fusion.depthwise) {
    chain.depthwise = &*fusion.depthwise;
    chain.tail = dense;
    if (!should_fuse_tail(chain, shapes)) {
      chain.tail = nullptr;
      return {{chain_kernel(chain, shapes), {fusion.inputs[0]}, dense->input()},
              {own_kernel(*dense, shapes), {dense->input(), fusion.inputs[1]}, output}};
    }
  }
  if (chain.depthwise != nullptr) {
    kernel = chain_kernel(chain, shapes);
  } else if (dense != nullptr) {
    kernel = own_kernel(*dense, shapes);
  } else if (const auto* winograd = std::get_if<WinogradLayer>(&last)) {
    kernel = winograd_kernel(*winograd, shapes);
  } else if (const auto* narrow = std::get_if<NarrowLayer>(&last)) {
    kernel = narrow_kernel(*narrow, fusion.partner ? &*fusion.partner : nullptr, shapes);
  } else {
    const auto& layer = std::get<ProductLayer<RuntimeOperand>>(last);
    kernel = matmul_kernel(*layer.graph, *layer.node, layer.epilogue, shapes, layer.isa);
  }
  std::vector<SequencedKernel> parts;
  parts.push_back({std::move(kernel), fusion.inputs, output});
  return parts;
}

Kernel specialize(const Fusion& fusion, const Specialization& shapes) {
  const bool broadcasts =
      fusion.cut_short &&
      shapes.info(fusion.inputs[1]).shape != shapes.info(node_of(fusion.last).outputs[0]).shape;
  std::vector<SequencedKernel> parts =
      layer_parts(fusion, broadcasts ? *fusion.cut_short : fusion.last, shapes);
  if (broadcasts) {
    for (const Workload& workload : fusion.rest) {
      parts.push_back({workload.specialize(shapes), workload.inputs, workload.outputs[0]});
    }
  }
  return sequence_kernel(std::move(parts), fusion.inputs, shapes);
}

class FusionBuilder {
 public:
  FusionBuilder(const Partition& partition, OpenNodes& open, const std::vector<bool>& before_jumps,
                Isa isa, bool half)
      : partition_(partition),
        graph_(partition.graph),
        open_(open),
        before_jumps_(before_jumps),
        isa_(isa),
        half_(half) {}

  Workload build(int first) && {
    auto fusion = std::make_shared<Fusion>();
    int last = first;
    if (const int next = chained(last); next != ir::kNoNode && can_lead(last) &&
                                        is_depthwise(next) && !operands(next).is_dynamic() &&
                                        operands(next).groups == operands(next).outputs()) {
      fusion->head = layer(last, dense(last, operands(last), half_), false);
      last = next;
    }
    if (const int next = chained(last);
        next != ir::kNoNode && is_depthwise(last) && can_follow(next)) {
      fusion->depthwise = layer(last, pack_depthwise(operands(last)), false);
      last = next;
    }
    const Epilogue short_epilogue = epilogue_after(last, false);
    fusion->last = last_layer(last);
    const Epilogue& epilogue = epilogue_of(fusion->last);
    if (const auto* narrow = std::get_if<NarrowLayer>(&fusion->last)) {
      fusion->partner = partner_of(*narrow);
    }
    fusion->inputs = {graph_.nodes[first].inputs[0],
                      fusion->partner ? Value::None : epilogue.operand};
    if (!has_weights(last)) fusion->inputs.push_back(graph_.nodes[last].inputs[1]);
    if (const Value choices = graph_.nodes[last].input(kChoices); choices != Value::None) {
      fusion->inputs.push_back(choices);
    }

    const bool may_broadcast = fusion->inputs[1] != Value::None &&
                               !(graph_[epilogue.operand].info.shape.is_static() &&
                                 graph_[graph_.nodes[last].outputs[0]].info.shape.is_static());
    if (may_broadcast) {
      std::visit([&](auto& each) { each.epilogue = short_epilogue; },
                 fusion->cut_short.emplace(fusion->last));
      for (const int node : std::span(epilogue.nodes).subspan(short_epilogue.nodes.size())) {
        fusion->rest.push_back(prepare_operator(graph_, node, isa_));
      }
    }
    std::ranges::sort(nodes_);
    return {std::move(nodes_),
            fusion->inputs,
            {epilogue.output},
            [fusion](const Specialization& shapes) { return specialize(*fusion, shapes); }};
  }

 private:
  [[nodiscard]] ProductOperands operands(int node) const {
    return operands_of(graph_, graph_.nodes[node]);
  }

  /// Calls `pack` with the node's weights from the cache; or with null, and adds what that makes.
  template <typename Pack>
  [[nodiscard]] auto through_cache(int index, const Pack& pack) const {
    const ir::Node& node = graph_.nodes[index];
    // Whether a node with int16 inputs is accepted depends on its weights' elements.
    WeightCache* cache =
        graph_[node.inputs[0]].info.type == DataType::Int16 ? nullptr : partition_.cache;
    const PackedWeights* packed = cache != nullptr ? cache->take(node) : nullptr;
    auto weights = pack(packed);
    if (cache != nullptr && packed == nullptr) cache->add(node, packed_form(*weights));
    return weights;
  }

  [[nodiscard]] std::shared_ptr<const DenseWeights> dense(int node, const ProductOperands& found,
                                                          bool half) const {
    return through_cache(node, [&](const PackedWeights* packed) {
      return pack_dense(found, isa_, half, partition_.team, packed);
    });
  }

  [[nodiscard]] bool has_weights(int index) const {
    const ir::Node& node = graph_.nodes[index];
    return node.as<op::MatMul>() == nullptr && graph_.constant(node.inputs[1]) != nullptr;
  }

  [[nodiscard]] Epilogue epilogue_after(int node, bool allow_operand) const {
    const Value output = graph_.nodes[node].outputs[0];
    // Experts finish their rows out of order.
    if (graph_.nodes[node].input(kChoices) != Value::None) return {.output = output};
    return match_epilogue(graph_, open_, output, allow_operand, isa_);
  }

  /// The convolution that alone reads this one, after any unary nodes.
  [[nodiscard]] int chained(int node) const {
    if (graph_.nodes[node].as<op::Convolution>() == nullptr) return ir::kNoNode;
    const int next = open_.sole_consumer(epilogue_after(node, false).output);
    return next != ir::kNoNode && graph_.nodes[next].as<op::Convolution>() != nullptr ? next
                                                                                      : ir::kNoNode;
  }

  [[nodiscard]] bool is_depthwise(int node) const {
    return graph_.nodes[node].as<op::Convolution>() != nullptr && cpu::is_depthwise(operands(node));
  }

  [[nodiscard]] const WinogradKernel* winograd_for(int index, const ProductOperands& found) const {
    const ir::Node& node = graph_.nodes[index];
    if (node.as<op::Convolution>() == nullptr) return nullptr;
    return choose_winograd(node, found, before_jumps_[ir::index_of(node.outputs[0])], isa_);
  }

  [[nodiscard]] bool can_lead(int node) const {
    const ProductOperands found = operands(node);
    return found.groups == 1 && !found.is_dynamic() && winograd_for(node, found) == nullptr;
  }

  /// Whether it is pointwise, whatever its input's size.
  [[nodiscard]] bool can_follow(int node) const {
    const ProductOperands found = operands(node);
    const op::Window& window = graph_.nodes[node].as<op::Convolution>()->window;
    const auto all_are = [](const std::vector<int64_t>& values, int64_t wanted) {
      return std::ranges::count(values, wanted) == std::ssize(values);
    };
    return found.groups == 1 && !found.is_dynamic() && found.depth() == found.weights.shape()[-1] &&
           all_are(window.strides, 1) && all_are(window.pads_before, 0) &&
           all_are(window.pads_after, 0);
  }

  template <typename Weights>
  ProductLayer<Weights> layer(int node, std::shared_ptr<const Weights> weights,
                              bool allow_operand) {
    ProductLayer<Weights> made{&graph_, &graph_.nodes[node], std::move(weights),
                               epilogue_after(node, allow_operand), isa_};
    open_.take(nodes_.emplace_back(node));
    for (const int follower : made.epilogue.nodes) open_.take(nodes_.emplace_back(follower));
    return made;
  }

  /// Half precision multiplies twice as fast as float32, and its dense panels are as narrow.
  [[nodiscard]] bool suits_half_arithmetic(const ir::Node& node) const {
    return half_ && has_half_arithmetic(isa_) &&
           graph_[node.inputs[1]].info.type == DataType::Float16 &&
           node.input(kChoices) == Value::None;
  }

  NarrowLayer narrow_layer(int index, bool allow_operand) {
    const auto pack = [&](const PackedWeights* packed) {
      return pack_narrow(graph_, graph_.nodes[index], partition_.team, packed);
    };
    return layer(index, through_cache(index, pack), allow_operand);
  }

  std::optional<NarrowLayer> partner_of(const NarrowLayer& first) {
    if (first.epilogue.operand == Value::None || first.epilogue.adds_residual) return {};
    int index = open_.fusible_producer(first.epilogue.operand);
    while (index != ir::kNoNode && graph_.nodes[index].as<op::Unary>() != nullptr) {
      index = open_.fusible_producer(graph_.nodes[index].inputs[0]);
    }
    if (index == ir::kNoNode || !open_.is_open(index)) return {};
    const ir::Node& node = graph_.nodes[index];
    const auto* op = node.as<op::PackedFullyConnected>();
    const auto form_of = [&](const ir::Node& each) {
      return std::tuple(each.inputs[0], each.as<op::PackedFullyConnected>()->quantize_input,
                        graph_[each.inputs[1]].info.type, graph_[each.inputs[1]].info.shape);
    };
    if (op == nullptr || form_of(node) != form_of(*first.node) ||
        op->bits != first.node->as<op::PackedFullyConnected>()->bits ||
        node.input(kChoices) != Value::None ||
        epilogue_after(index, false).output != first.epilogue.operand) {
      return {};
    }
    return narrow_layer(index, false);
  }

  LastLayer last_layer(int index) {
    if (!has_weights(index)) return layer<RuntimeOperand>(index, nullptr, true);
    const ir::Node& node = graph_.nodes[index];
    if (node.as<op::PackedFullyConnected>() != nullptr) {
      if (!suits_half_arithmetic(node)) return narrow_layer(index, true);
      return layer(index, dense(index, widened_operands(graph_, node), true), true);
    }
    const ProductOperands found = operands(index);
    if (const auto* transposed = node.as<op::TransposedConvolution>()) {
      const bool half = half_ && !has_idle_taps(*transposed, found.weights.shape());
      return layer(index, dense(index, plain_operands(*transposed, found), half), false);
    }
    if (cpu::is_depthwise(found)) return layer(index, pack_depthwise(found), true);
    if (const WinogradKernel* winograd = winograd_for(index, found)) {
      const auto pack = [&](const PackedWeights* packed) {
        return pack_winograd(*winograd, found, isa_, partition_.team, packed);
      };
      return layer(index, through_cache(index, pack), true);
    }
    return layer(index, dense(index, found, half_), true);
  }

  const Partition& partition_;
  const ir::Graph& graph_;
  OpenNodes& open_;
  const std::vector<bool>& before_jumps_;
  Isa isa_;
  bool half_;
  std::vector<int> nodes_;
};

}  // namespace

Workload prepare_product(const Partition& partition, int node, OpenNodes& open,
                         const std::vector<bool>& before_jumps, Isa isa, bool half) {
  return FusionBuilder(partition, open, before_jumps, isa, half).build(node);
}

}  // namespace dunnock::cpu
