#pragma once

// The packed weights that go into a .dnk file, come out of one, or are shared between layers.

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "core/memory.hpp"
#include "graph/graph.hpp"

namespace dunnock {

/// The same bytes, with another owner.
inline Buffer shared(const Buffer& buffer) { return {buffer.owner(), buffer.size()}; }

template <typename T>
Buffer buffer_of(const std::vector<T>& values) {
  Buffer copy(static_cast<int64_t>(values.size() * sizeof(T)));
  copy_bytes(copy.data(), values.data(), copy.size());
  return copy;
}

/// One node's weights, in a form that only its back end understands. Those from a file are
/// untrusted, and read-only: the back end must check every size, and all that it uses as an index.
struct PackedWeights {
  int64_t form = 0;
  std::vector<Buffer> parts{};

  /// These throw ErrorKind::InvalidModel unless it is as the back end expects.
  void require_form(int64_t expected) const;
  [[nodiscard]] Buffer part(size_t index, int64_t size) const;
};

/// A node's packed weights stand in for the elements of some of its inputs. A file leaves those
/// elements out, and a load frees them once the weights are added. They then read as zeros, so the
/// back end must not depend on them in any way.
class WeightCache {
 public:
  using Listener = std::function<void(const ir::Node&, const PackedWeights&)>;

  WeightCache() = default;
  explicit WeightCache(Listener on_add) : on_add_(std::move(on_add)) {}

  /// Whether this is one of those inputs.
  static bool stands_in_for(const ir::Node& node, size_t input);

  /// Nodes are known by their addresses.
  void add(const ir::Node& node, PackedWeights weights);
  /// Has a node share weights that were packed for another.
  void offer(const ir::Node& node, const PackedWeights& weights);
  /// Null if the node has none.
  [[nodiscard]] const PackedWeights* find(const ir::Node& node) const;
  /// The same, for the back end that will use them.
  const PackedWeights* take(const ir::Node& node);
  [[nodiscard]] bool is_taken(const ir::Node& node) const { return taken_.contains(&node); }
  [[nodiscard]] bool is_empty() const { return entries_.empty(); }
  /// If not, some node may have been prepared from zeros.
  [[nodiscard]] bool all_taken() const { return taken_.size() == entries_.size(); }

 private:
  Listener on_add_;
  std::map<const ir::Node*, PackedWeights> entries_;
  std::set<const ir::Node*> taken_;
};

}  // namespace dunnock
