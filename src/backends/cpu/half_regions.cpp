#include "backends/cpu/half_regions.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/half_tensors.hpp"
#include "backends/cpu/operators.hpp"
#include "backends/cpu/products/depthwise_weights.hpp"
#include "backends/cpu/products/products.hpp"
#include "backends/cpu/products/winograd_layer.hpp"

namespace dunnock::cpu {
namespace {

/// Whether a float16 holds numbers of up to this size with its full precision.
bool is_in_half_range(float size) { return size == 0 || (size >= 0x1p-14F && size <= 65504); }

class RegionNarrower {
 public:
  RegionNarrower(ir::Graph& graph, Isa isa)
      : graph_(graph),
        links_(graph),
        isa_(isa),
        is_narrow_(graph.nodes.size()),
        halves_(graph.values.size(), Value::None) {}

  void run() && {
    choose_nodes();
    std::vector<bool> needs_floats(halves_.size());
    for (const Value output : graph_.outputs) needs_floats[ir::index_of(output)] = true;
    for (size_t index = 0; index < graph_.nodes.size(); ++index) {
      const ir::Node& node = graph_.nodes[index];
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.inputs[i] == Value::None || reads_halves(index, i)) continue;
        needs_floats[ir::index_of(node.inputs[i])] = true;
      }
    }
    for (size_t index = 0; index < graph_.nodes.size(); ++index) rewrite(index, needs_floats);
    graph_.nodes = std::move(nodes_);
  }

 private:
  /// A Resize's other inputs are coordinates.
  [[nodiscard]] bool is_data(const ir::Node& node, size_t input) const {
    return node.input(input) != Value::None &&
           graph_[node.inputs[input]].info.type == DataType::Float32 &&
           (input == 0 || node.as<op::Resize>() == nullptr);
  }

  [[nodiscard]] bool comes_narrow(Value value) const {
    return links_.producer(value) != ir::kNoNode && is_narrow_[links_.producer(value)];
  }

  [[nodiscard]] bool reads_halves(size_t index, size_t input) const {
    const ir::Node& node = graph_.nodes[index];
    if (node.as<op::ShapeOf>() != nullptr) return comes_narrow(node.inputs[0]);
    return is_narrow_[index] && is_data(node, input);
  }

  /// Whether a convolution would lose an algorithm that is worth more than half precision.
  [[nodiscard]] bool prefers_floats(const ir::Node& node) const {
    // For a tile, F(4,3) takes about 4.5 cycles for each pair of channels and 37 for each channel,
    // Casts included, where half precision takes 9.6 for each pair. These are estimates, and the
    // limit leaves room for the tiles at an image's edge.
    constexpr int64_t kLeastWinogradPairs = 32 * 32;
    ProductOperands found = operands_of(graph_, node);
    const WinogradKernel* winograd = choose_winograd(node, found, false, isa_);
    if (winograd != nullptr) {
      return winograd->size == 4 && found.outputs() * found.depth() / 9 >= kLeastWinogradPairs;
    }
    if (!is_depthwise(found)) return false;
    found.input.type = DataType::Float16;
    return !is_depthwise(found);
  }

  /// A bias may be as small as it likes, beside the sums that it joins.
  [[nodiscard]] bool fits(const Tensor& constant, bool is_bias) const {
    const std::span<const float> values = constant.values<float>();
    const FloatRange range = kernels<StagingKernels>(isa_).range(values.data(), std::ssize(values));
    return is_in_half_range(std::max({-range.low, range.high, is_bias ? 1.0F : 0}));
  }

  /// Given the nodes before it. Only a convolution starts a region, so a transformer's residual
  /// stream, which outgrows float16, is in none.
  [[nodiscard]] bool may_narrow(const ir::Node& node) const {
    if (!is_data(node, 0) || !has_half_form(graph_, node)) return false;
    const bool is_layer = ops::has_weights(node.op);
    const bool may_start = is_layer && node.as<op::FullyConnected>() == nullptr;
    bool has_source = may_start;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_data(node, i) || graph_.constant(node.inputs[i]) != nullptr) continue;
      if (!may_start && !comes_narrow(node.inputs[i])) return false;
      has_source = true;
    }
    if (!has_source ||
        (is_layer ? product_refusal(graph_, node) : operator_refusal(graph_, node))) {
      return false;
    }
    if (node.as<op::Convolution>() != nullptr && prefers_floats(node)) return false;
    if (const auto* unary = node.as<op::Unary>()) {
      // A bound past the range is as good as none.
      const auto suits = [](float x) { return is_in_half_range(std::min(std::abs(x), 1.0F)); };
      return suits(unary->alpha) && suits(unary->beta);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor* constant = is_data(node, i) ? graph_.constant(node.inputs[i]) : nullptr;
      if (constant != nullptr && !fits(*constant, is_layer && i == 2)) return false;
    }
    return true;
  }

  void choose_nodes() {
    for (size_t index = 0; index < is_narrow_.size(); ++index) {
      is_narrow_[index] = may_narrow(graph_.nodes[index]);
    }
    // What follows the last product, such as the decoding of boxes, keeps its precision.
    const auto is_read_narrow = [&](Value value) {
      return std::ranges::any_of(links_.consumers(value), [&](int next) {
        const ir::Node& reader = graph_.nodes[next];
        return is_narrow_[next] && (reader.inputs[0] == value || !reader.as<op::Resize>());
      });
    };
    for (size_t index = is_narrow_.size(); index-- > 0;) {
      const ir::Node& node = graph_.nodes[index];
      is_narrow_[index] =
          is_narrow_[index] && (std::ranges::any_of(node.outputs, is_read_narrow) ||
                                (ops::has_weights(node.op) && comes_narrow(node.inputs[0])));
    }
  }

  Value add_half(Value value) {
    TensorInfo info = graph_[value].info;
    info.type = DataType::Float16;
    return halves_[ir::index_of(value)] = graph_.add_value({.info = std::move(info)});
  }

  /// The float16 form of a node's input, which is made if there is none yet.
  Value half_of(Value value, const std::string& layer, bool needs_floats) {
    if (halves_[ir::index_of(value)] != Value::None) return halves_[ir::index_of(value)];
    const Value half = add_half(value);
    if (const Tensor* floats = graph_.constant(value)) {
      graph_[half].constant = uninitialized_tensor(DataType::Float16, floats->shape());
      half_tensor_kernels().narrow(floats->values<float>().data(),
                                   graph_[half].constant->mutable_bytes().data(),
                                   floats->shape().element_count());
      if (!needs_floats) graph_[value].constant.reset();
    } else {
      nodes_.push_back({layer, op::Cast{DataType::Float16}, {value}, {half}});
    }
    return half;
  }

  void rewrite(size_t index, const std::vector<bool>& needs_floats) {
    ir::Node& node = graph_.nodes[index];
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Value& input = node.inputs[i];
      if (!reads_halves(index, i)) continue;
      input = half_of(input, node.name, needs_floats[ir::index_of(input)]);
    }
    std::vector<ir::Node> casts;
    for (Value& output : is_narrow_[index] ? std::span(node.outputs) : std::span<Value>()) {
      const Value wide = std::exchange(output, add_half(output));
      if (needs_floats[ir::index_of(wide)]) {
        casts.push_back({node.name, op::Cast{DataType::Float32}, {output}, {wide}});
      } else {
        graph_[output].name = std::exchange(graph_[wide].name, {});
      }
    }
    nodes_.push_back(std::move(node));
    std::ranges::move(casts, std::back_inserter(nodes_));
  }

  ir::Graph& graph_;
  ir::Links links_;
  Isa isa_;
  /// For each of the graph's first nodes, and each of its first values.
  std::vector<bool> is_narrow_;
  std::vector<Value> halves_;
  std::vector<ir::Node> nodes_;
};

}  // namespace

void narrow_regions(ir::Graph& graph, Isa isa) {
  if (has_half_tensors(isa)) RegionNarrower(graph, isa).run();
}

}  // namespace dunnock::cpu
