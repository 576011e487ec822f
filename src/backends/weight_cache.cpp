#include "backends/weight_cache.hpp"

#include "core/errors.hpp"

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
