#include "backends/opencl/layers.hpp"

#include <algorithm>

#include "backends/opencl/fused_layer.hpp"

namespace dunnock::opencl {
namespace {

// Keeps a kernel's arguments within 1,024 bytes.
constexpr int kMostFused = 8;

class LayerGrouper {
 public:
  LayerGrouper(const Subgraph& subgraph, const Specialization& shapes)
      : subgraph_(subgraph),
        edges_(subgraph.edges),
        shapes_(shapes),
        is_taken_(subgraph.graph.nodes.size()) {}

  std::vector<LayerNodes> group() && {
    std::vector<std::vector<int>> prologues(is_taken_.size());
    for (const auto& [product, weights] : subgraph_.weights) {
      for (const int sibling : std::span(weights.nodes).subspan(1)) is_taken_[sibling] = true;
      for (const int index : prologues[product] = prologue_of(product, weights))
        is_taken_[index] = true;
    }
    std::vector<LayerNodes> layers;
    for (const int head : subgraph_.nodes) {
      if (is_taken_[head] || ops::is_view(node(head).op)) continue;
      layers.push_back({head, std::move(prologues[head]), follow(head)});
    }
    // Each runs in the place of its last node.
    std::ranges::sort(layers, {}, [](const LayerNodes& layer) {
      return layer.followers.empty() ? layer.head : layer.followers.back();
    });
    return layers;
  }

 private:
  [[nodiscard]] const ir::Node& node(int index) const { return subgraph_.graph.nodes[index]; }
  [[nodiscard]] bool is_reshaping(int index) const {
    return ops::is_view(node(index).op) && node(index).as<op::Bitcast>() == nullptr;
  }
  [[nodiscard]] bool takes_followers(int index) const {
    return node(index).outputs.size() == 1 && node(index).as<op::ArgReduce>() == nullptr &&
           node(index).as<op::Attention>() == nullptr && !ops::is_view(node(index).op);
  }
  [[nodiscard]] bool fills(Value value, const ir::Node& next) const {
    return shapes_.info(value).shape.element_count() ==
           shapes_.info(next.outputs[0]).shape.element_count();
  }

  [[nodiscard]] std::vector<int> prologue_of(int product, const Weights& weights) const {
    if (weights.normalization != ir::kNoNode) return {weights.normalization};
    if (!weights.depthwise.empty()) return weights.depthwise;
    const int before = edges_.fusible_producer(node(product).inputs[0]);
    if (before == ir::kNoNode || !is_prologue(subgraph_, shapes_, product, node(before))) return {};
    return {before};
  }

  /// Of two layers that could take a node, the later would be waited for anyway.
  [[nodiscard]] bool has_later_rival(int last, const ir::Node& next) const {
    return std::ranges::any_of(next.inputs, [&](Value input) {
      int rival = edges_.fusible_producer(input);
      while (rival != ir::kNoNode && is_reshaping(rival)) {
        rival = edges_.fusible_producer(node(rival).inputs[0]);
      }
      return rival > last && takes_followers(rival) && fills(input, next);
    });
  }

  std::vector<int> follow(int head) {
    std::vector<int> followers;
    size_t kept = 0;
    int last = head;
    Value value = node(head).outputs[0];
    for (int count = 0; takes_followers(head) && count < kMostFused;) {
      const int next = edges_.sole_consumer(value);
      if (next == ir::kNoNode || is_taken_[next]) break;
      const bool is_elementwise = ops::is_elementwise(node(next).op);
      if (is_elementwise ? !fills(value, node(next)) || has_later_rival(last, node(next))
                         : !is_reshaping(next) || node(next).inputs[0] != value) {
        break;
      }
      followers.push_back(next);
      value = node(next).outputs[0];
      if (!is_elementwise) continue;
      is_taken_[last = next] = true;
      kept = followers.size();
      ++count;
    }
    followers.resize(kept);
    return followers;
  }

  const Subgraph& subgraph_;
  const OpenNodes& edges_;
  const Specialization& shapes_;
  std::vector<bool> is_taken_;
};

}  // namespace

std::vector<LayerNodes> group_layers(const Subgraph& subgraph, const Specialization& shapes) {
  return LayerGrouper(subgraph, shapes).group();
}

}  // namespace dunnock::opencl
