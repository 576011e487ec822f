#include "backends/weight_cache.hpp"

#include "core/errors.hpp"
#include "ops/packed.hpp"

namespace dunnock {

void PackedWeights::require_form(int64_t expected) const {
  if (form != expected) invalid("packed weights have form {}, not {}", form, expected);
}

Buffer PackedWeights::part(size_t index, int64_t size) const {
  if (index >= parts.size() || parts[index].size() != size) {
    invalid("packed weights have no part {} of {} bytes", index, size);
  }
  return shared(parts[index]);
}

bool WeightCache::stands_in_for(const ir::Node& node, size_t input) {
  using namespace ops::packed_input;
  const bool has_tables = node.as<op::PackedFullyConnected>() != nullptr;
  return input >= kWeights && input <= (has_tables ? kZeroPoints : kWeights);
}

void WeightCache::add(const ir::Node& node, PackedWeights weights) {
  const PackedWeights& added = entries_[&node] = std::move(weights);
  if (on_add_) on_add_(node, added);
}

void WeightCache::offer(const ir::Node& node, const PackedWeights& weights) {
  PackedWeights& copy = entries_[&node] = {weights.form};
  for (const Buffer& part : weights.parts) copy.parts.push_back(shared(part));
}

const PackedWeights* WeightCache::find(const ir::Node& node) const {
  const auto found = entries_.find(&node);
  return found == entries_.end() ? nullptr : &found->second;
}

const PackedWeights* WeightCache::take(const ir::Node& node) {
  const PackedWeights* found = find(node);
  if (found != nullptr) taken_.insert(&node);
  return found;
}

}  // namespace dunnock
