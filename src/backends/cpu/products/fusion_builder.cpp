// Chooses each product's algorithm, and the nodes that go into one workload with it.

#include <algorithm>

#include "backends/cpu/elementwise_run.hpp"
#include "backends/cpu/operators.hpp"
#include "backends/cpu/products/fusion.hpp"
#include "backends/cpu/products/line_winograd.hpp"
#include "backends/cpu/products/products.hpp"
#include "backends/cpu/products/transposed.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"

namespace dunnock::cpu {
namespace {

using ops::packed_input::kChoices;

// A longer workload would say too little in a profile. These also keep a list within its bound,
// where each layer may have two stages before its own.
constexpr size_t kMostLayers = 4;
constexpr size_t kMostFeeders = 5;
static_assert(kMostFeeders + 2 + kMostLayers + kMostUnsettledNodes + 1 <= StageList::kMostStages);
/// An image of so many pixels is likely to be too large for the second-level cache.
constexpr int64_t kManyPixels = 64 * 64;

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
    for (int next = 0; fusion->layers.size() + 1 < kMostLayers &&
                       (next = chained(last)) != ir::kNoNode && should_join(last, next);
         last = next) {
      fusion->layers.push_back(any_layer(last, false));
    }
    const Epilogue short_epilogue = epilogue_after(last, false);
    const AnyLayer& last_layer = fusion->layers.emplace_back(any_layer(last, true));
    const Epilogue& epilogue = epilogue_of(last_layer);
    if (const auto* narrow = std::get_if<NarrowLayer>(&last_layer)) {
      fusion->partner = partner_of(*narrow);
    }
    const Value input = graph_.nodes[first].inputs[0];
    const Value operand = fusion->partner ? Value::None : epilogue.operand;
    if (operand != Value::None && !(graph_[operand].info.shape.is_static() &&
                                    graph_[graph_.nodes[last].outputs[0]].info.shape.is_static())) {
      std::visit([&](auto& each) { each.epilogue = short_epilogue; },
                 fusion->cut_short.emplace(last_layer));
      for (const int node : std::span(epilogue.nodes).subspan(short_epilogue.nodes.size())) {
        fusion->rest.push_back(prepare_operator(graph_, node, isa_));
      }
    }
    if (std::holds_alternative<DenseLayer>(last_layer) ||
        std::holds_alternative<DepthwiseLayer>(last_layer)) {
      fusion->feeders = feeders_of({input, operand}, has_window(first));
      fusion->pool = pool_after(epilogue.output);
    }

    std::vector<Value> read{
        input, operand,
        has_weights(last) ? graph_.nodes[last].input(kChoices) : graph_.nodes[last].inputs[1]};
    for (const PreparedStage& feeder : fusion->feeders) {
      read.insert(read.end(), feeder.inputs.begin(), feeder.inputs.end());
    }
    for (const Value value : read) {
      const auto makes = [&](const PreparedStage& feeder) { return feeder.outputs[0] == value; };
      if (value != Value::None && std::ranges::none_of(fusion->feeders, makes) &&
          std::ranges::count(fusion->inputs, value) == 0) {
        fusion->inputs.push_back(value);
      }
    }
    std::ranges::sort(nodes_);
    return {std::move(nodes_),
            fusion->inputs,
            {fusion->pool ? fusion->pool->outputs[0] : epilogue.output},
            [fusion](const Specialization& shapes) { return fused_kernel(*fusion, shapes); }};
  }

 private:
  [[nodiscard]] bool has_window(int index) const {
    const ir::Node& node = graph_.nodes[index];
    return node.as<op::Convolution>() != nullptr || node.as<op::TransposedConvolution>() != nullptr;
  }

  /// Those of one image, or -1 if that isn't known.
  [[nodiscard]] int64_t pixels_of(Value value) const {
    const Shape& shape = graph_[value].info.shape;
    if (!shape.has_rank() || shape.rank() < 2) return -1;
    int64_t pixels = 1;
    for (int axis = 1; axis < shape.rank() - 1; ++axis) {
      if (shape[axis] == kDynamic) return -1;
      pixels = checked_multiply(pixels, shape[axis]);
    }
    return pixels;
  }

  /// Whether a node is likely to have a tiling. Movement is left out of a fully connected layer's
  /// workload, which can then be cut to its last rows.
  [[nodiscard]] bool can_feed(const ir::Node& node, bool allow_movement) const {
    if (node.outputs.size() != 1 || node.inputs.size() > kMostStageInputs ||
        pixels_of(node.outputs[0]) == 1) {
      return false;
    }
    const bool moves = node.as<op::Concatenate>() || node.as<op::Slice>() ||
                       node.as<op::StridedSlice>() || node.as<op::Pad>() ||
                       node.as<op::Transpose>() || node.as<op::Pool>() || node.as<op::Resize>();
    return moves ? allow_movement
                 : ops::is_elementwise(node.op) || node.as<op::LayerNormalization>() != nullptr;
  }

  /// Takes the plain operators that lead to these values and to nothing else.
  std::vector<PreparedStage> feeders_of(std::vector<Value> values, bool allow_movement) {
    std::vector<int> found;
    for (size_t next = 0; next < values.size() && found.size() < kMostFeeders; ++next) {
      const int index = open_.fusible_producer(values[next]);
      if (!open_.is_open(index) || !can_feed(graph_.nodes[index], allow_movement)) continue;
      const ir::Node& node = graph_.nodes[found.emplace_back(index)];
      values.insert(values.end(), node.inputs.begin(), node.inputs.end());
    }
    std::ranges::sort(found);
    std::vector<PreparedStage> feeders;
    for (const int index : found) {
      if (!open_.is_open(index)) continue;
      const PreparedStage& made = feeders.emplace_back(prepare_group(graph_, index, open_, isa_));
      nodes_.insert(nodes_.end(), made.nodes.begin(), made.nodes.end());
    }
    std::ranges::sort(feeders, {}, [](const PreparedStage& feeder) { return feeder.nodes.back(); });
    return feeders;
  }

  std::optional<PreparedStage> pool_after(Value value) {
    const int next = open_.sole_consumer(value);
    if (next == ir::kNoNode || graph_.nodes[next].as<op::Pool>() == nullptr ||
        pixels_of(value) < kManyPixels || pixels_of(graph_.nodes[next].outputs[0]) == 1) {
      return std::nullopt;
    }
    open_.take(nodes_.emplace_back(next));
    return prepare_operator(graph_, next, isa_);
  }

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
    // A dense layer of float16 can give its sums as float32, in place of a Cast.
    const int next =
        is_half_tensor(graph_[output].info) ? open_.sole_consumer(output) : ir::kNoNode;
    const auto* cast = next != ir::kNoNode ? graph_.nodes[next].as<op::Cast>() : nullptr;
    if (cast == nullptr || cast->type != DataType::Float32 || is_depthwise(node)) {
      return match_epilogue(graph_, open_, output, allow_operand, isa_);
    }
    Epilogue epilogue =
        match_epilogue(graph_, open_, graph_.nodes[next].outputs[0], allow_operand, isa_);
    epilogue.nodes.insert(epilogue.nodes.begin(), next);
    return epilogue;
  }

  /// Whether it is a dense or a depthwise layer, which can be made a tile at a time.
  [[nodiscard]] bool has_tiling(int index) const {
    const ir::Node& node = graph_.nodes[index];
    return (node.as<op::Convolution>() != nullptr || node.as<op::FullyConnected>() != nullptr) &&
           has_weights(index) && winograd_for(index, operands(index)) == nullptr;
  }

  /// The layer that alone reads this one, after any unary nodes, if the two can share a job.
  [[nodiscard]] int chained(int node) const {
    if (!has_tiling(node)) return ir::kNoNode;
    const int next = open_.sole_consumer(epilogue_after(node, false).output);
    if (next == ir::kNoNode || has_window(next) != has_window(node) || !has_tiling(next))
      return ir::kNoNode;
    const ProductOperands found = operands(next);
    const bool is_plain = is_depthwise(next)
                              ? found.groups == found.outputs() && !is_depthwise(node)
                              : found.groups == 1;
    return is_plain && !found.is_dynamic() ? next : ir::kNoNode;
  }

  /// Whether the tensor between them is worth keeping out of memory. Such a one is wide or large,
  /// or is on either side of a depthwise layer, which does little for each element.
  [[nodiscard]] bool should_join(int node, int next) const {
    const auto widens = [&](int layer, int64_t factor) {
      const ProductOperands found = operands(layer);
      return found.outputs() > factor * found.weights.shape()[-1];
    };
    if (is_depthwise(next)) return nodes_.empty() || widens(node, 2);
    if (is_depthwise(node)) return is_pointwise(next);
    const int after = chained(next);
    if (after != ir::kNoNode && is_depthwise(after)) return false;
    const int64_t pixels = pixels_of(graph_.nodes[node].outputs[0]);
    return pixels >= kManyPixels || (pixels != 1 && widens(node, 2) && is_pointwise(next));
  }

  [[nodiscard]] bool is_depthwise(int node) const {
    return graph_.nodes[node].as<op::Convolution>() != nullptr && cpu::is_depthwise(operands(node));
  }

  [[nodiscard]] bool feeds_jump(const ir::Node& node) const {
    return before_jumps_[ir::index_of(node.outputs[0])];
  }

  [[nodiscard]] const WinogradKernel* winograd_for(int index, const ProductOperands& found) const {
    const ir::Node& node = graph_.nodes[index];
    if (node.as<op::Convolution>() == nullptr) return nullptr;
    return choose_winograd(node, found, feeds_jump(node), isa_);
  }

  /// Whatever its input's size.
  [[nodiscard]] bool is_pointwise(int node) const {
    const auto* convolution = graph_.nodes[node].as<op::Convolution>();
    if (convolution == nullptr) return true;
    const ProductOperands found = operands(node);
    const op::Window& window = convolution->window;
    const auto all_are = [](const std::vector<int64_t>& values, int64_t wanted) {
      return std::ranges::count(values, wanted) == std::ssize(values);
    };
    return found.depth() == found.weights.shape()[-1] && all_are(window.strides, 1) &&
           all_are(window.pads_before, 0) && all_are(window.pads_after, 0);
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

  AnyLayer any_layer(int index, bool allow_operand) {
    if (!has_weights(index)) return layer<RuntimeOperand>(index, nullptr, allow_operand);
    const ir::Node& node = graph_.nodes[index];
    if (node.as<op::PackedFullyConnected>() != nullptr) {
      if (!suits_half_arithmetic(node)) return narrow_layer(index, allow_operand);
      return layer(index, dense(index, widened_operands(graph_, node), true), allow_operand);
    }
    ProductOperands found = operands(index);
    if (const auto* transposed = node.as<op::TransposedConvolution>()) {
      const bool half = half_ && !has_idle_taps(*transposed, found.weights.shape());
      return layer(index, dense(index, plain_operands(*transposed, found), half), false);
    }
    if (cpu::is_depthwise(found)) {
      return layer(index, pack_depthwise(found, node.as<op::Convolution>()->window, isa_),
                   allow_operand);
    }
    if (const WinogradKernel* winograd = winograd_for(index, found)) {
      const auto pack = [&](const PackedWeights* packed) {
        return pack_winograd(*winograd, found, isa_, partition_.team, packed);
      };
      return layer(index, through_cache(index, pack), allow_operand);
    }
    found.is_line = node.as<op::Convolution>() != nullptr && !feeds_jump(node) &&
                    may_take_line_winograd(node, found);
    return layer(index, dense(index, found, half_), allow_operand);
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
