#include "runtime/shared_weights.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "core/types.hpp"
#include "ops/packed.hpp"
#include "platform/pages.hpp"

namespace dunnock::runtime {
namespace {

// Smaller constants can wait until all is prepared.
constexpr size_t kEarlyBytes = 16 << 10;

std::string sample_of(std::span<const std::byte> bytes) {
  constexpr size_t kPlaces = 8;
  constexpr size_t kRun = 16;
  std::string sample;
  for (size_t place = 0; place < kPlaces; ++place) {
    sample.append(reinterpret_cast<const char*>(&bytes[bytes.size() / kPlaces * place]), kRun);
  }
  return sample;
}

bool are_same_constants(const ir::ValueData& left, const ir::ValueData& right) {
  if (!left.constant || !right.constant || left.info != right.info) return false;
  const std::span<const std::byte> bytes = left.constant->bytes();
  return bytes.data() == right.constant->bytes().data() ||
         std::ranges::equal(bytes, right.constant->bytes());
}

/// Convolutions never are, as their inputs' sizes choose their algorithm.
bool are_same_products(const Operator& left, const Operator& right) {
  if (left.index() != right.index()) return false;
  if (const auto* dense = std::get_if<op::FullyConnected>(&left)) {
    return dense->dynamic_quantization == std::get<op::FullyConnected>(right).dynamic_quantization;
  }
  const auto fields = [](const Operator& op) {
    const auto& packed = std::get<op::PackedFullyConnected>(op);
    return std::tuple(packed.bits, packed.quantize_input, packed.experts);
  };
  return std::holds_alternative<op::PackedFullyConnected>(left) && fields(left) == fields(right);
}

bool are_packed_alike(const ir::Graph& graph, const ir::Node& node, const ir::Graph& other_graph,
                      const ir::Node& other) {
  using ops::packed_input::kChoices;
  if (!are_same_products(node.op, other.op) ||
      (node.input(kChoices) == Value::None) != (other.input(kChoices) == Value::None) ||
      graph[node.inputs[0]].info.type != other_graph[other.inputs[0]].info.type) {
    return false;
  }
  for (size_t i = 1; i < std::max(node.inputs.size(), other.inputs.size()); ++i) {
    if (!WeightCache::stands_in_for(node, i)) continue;
    const Value mine = node.input(i);
    const Value theirs = other.input(i);
    if (mine == Value::None || theirs == Value::None
            ? mine != theirs
            : !are_same_constants(graph[mine], other_graph[theirs])) {
      return false;
    }
  }
  return true;
}

}  // namespace

SharedWeights::SharedWeights(ir::Graph& graph, const std::vector<Placement>& placements)
    : cache_(std::bind_front(&SharedWeights::share, this)) {
  survey(graph, placements);
}

void SharedWeights::survey(ir::Graph& graph, const std::vector<Placement>& placements) {
  const auto count_use = [&](Value value) {
    const Tensor* constant = graph.constant(value);
    if (constant != nullptr && constant->bytes().size() >= kEarlyBytes) ++uses_[&graph[value]];
  };
  std::ranges::for_each(graph.outputs, count_use);
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    ir::Node& node = graph.nodes[index];
    const Placement& placement = placements[index];
    std::ranges::for_each(node.inputs, count_use);
    for (size_t body = 0; body < placement.bodies.size(); ++body) {
      survey(node.bodies[body], placement.bodies[body]);
    }
    if (placement.role != Role::Work) continue;
    const std::string backend = placement.backend->name();
    may_fail_ |= backend != "cpu" && backend != "ref";
    if (backend == "cpu" && graph.constant(node.input(1)) != nullptr) add_layer(graph, node);
  }
}

void SharedWeights::add_layer(ir::Graph& graph, const ir::Node& node) {
  if (!ops::has_weights(node.op) && node.as<op::PackedFullyConnected>() == nullptr) return;
  Layer& layer = layers_[&node] = {&graph, &node};
  const auto joins = [&](const ir::Node* other) {
    Layer& earlier = layers_.at(other);
    if (other == &node || !are_packed_alike(graph, node, *earlier.graph, *other)) return false;
    std::swap(layer.next_alike, earlier.next_alike);
    return true;
  };
  const std::span<const std::byte> bytes = graph.constant(node.inputs[1])->bytes();
  if (joins(first_by_address_.try_emplace(bytes.data(), &node).first->second)) return;
  if (bytes.size() < kEarlyBytes) return;
  joins(first_by_sample_.try_emplace(sample_of(bytes), &node).first->second);
}

void SharedWeights::share(const ir::Node& node, const PackedWeights& weights) {
  if (!layers_.contains(&node)) return;
  free_inputs(node);
  for (const ir::Node* other = layers_.at(&node).next_alike; other != &node;
       other = layers_.at(other).next_alike) {
    cache_.offer(*other, weights);
    given_.push_back(other);
    free_inputs(*other);
  }
}

void SharedWeights::free_inputs(const ir::Node& node) {
  if (may_fail_) return;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] == Value::None || !WeightCache::stands_in_for(node, i)) continue;
    ir::ValueData& value = (*layers_.at(&node).graph)[node.inputs[i]];
    const auto uses = uses_.find(&value);
    if (uses == uses_.end() || --uses->second > 0) continue;
    const int64_t size = byte_count(value.info);
    if (zeros_.size() < size) zeros_ = {platform::map_zeros(size), size};
    value.constant =
        Tensor(mutable_view_of(value.info.type, value.info.shape, zeros_.data()), zeros_.owner());
  }
}

void SharedWeights::require_all_taken() const {
  for (const ir::Node* node : given_) {
    if (cache_.is_taken(*node)) continue;
    fail(ErrorKind::Backend, "cpu left out the packed weights of {}", ir::describe(*node));
  }
}

}  // namespace dunnock::runtime
