#pragma once

#include <map>

#include "backends/weight_cache.hpp"
#include "runtime/placement.hpp"

namespace dunnock::runtime {

/// Has weights packed once for all the layers that share them, in any of a model's graphs. If no
/// back end can fail, and so have all prepared again, it also frees each constant as soon as all
/// its readers are packed. That then reads as zeros.
class SharedWeights {
 public:
  SharedWeights(ir::Graph& graph, const std::vector<Placement>& placements);
  SharedWeights(const SharedWeights&) = delete;
  SharedWeights& operator=(const SharedWeights&) = delete;
  ~SharedWeights() = default;

  /// For the back ends.
  [[nodiscard]] WeightCache& cache() { return cache_; }
  /// Throws unless each layer has taken the weights that were packed for it.
  void require_all_taken() const;

 private:
  struct Layer {
    ir::Graph* graph = nullptr;
    /// The others that are packed alike, in a ring.
    const ir::Node* next_alike = nullptr;
  };

  void survey(ir::Graph& graph, const std::vector<Placement>& placements);
  void add_layer(ir::Graph& graph, const ir::Node& node);
  void share(const ir::Node& node, const PackedWeights& weights);
  void free_inputs(const ir::Node& node);

  WeightCache cache_;
  std::map<const ir::Node*, Layer> layers_;
  /// The layer that another is compared with: by its weights' address, or else by a few of their
  /// bytes, since the passes make their own copy for each branch of an If.
  std::map<const std::byte*, const ir::Node*> first_by_address_;
  std::map<std::string, const ir::Node*> first_by_sample_;
  /// The uses of each large constant that are yet to be packed.
  std::map<const ir::ValueData*, int64_t> uses_;
  std::vector<const ir::Node*> given_;
  bool may_fail_ = false;
  Buffer zeros_;
};

}  // namespace dunnock::runtime
