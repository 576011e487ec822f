#pragma once

#include "backends/grouping.hpp"
#include "backends/opencl/cache.hpp"
#include "backends/opencl/fused_layer.hpp"
#include "dunnock/options.hpp"

namespace dunnock::opencl {

/// What all the partitions of a model share.
struct Engine {
  Device device;
  DiskCache cache;
  bool fp16 = false;
  bool tune = false;
  std::function<void(int, int)> tuning_progress{};
  int64_t working_bytes = 0;
};

/// A partition whose constants are on the device, before any shape is known.
struct Subgraph {
  std::shared_ptr<const Engine> engine;
  const ir::Graph& graph;
  /// With none taken, as what is fused depends on the shapes.
  OpenNodes ungrouped;
  std::vector<int> nodes{};
  /// What crosses from and to the host in each run.
  std::vector<Value> inputs{};
  std::vector<Value> outputs{};
  Arrays constants{};
  /// By the product's node.
  std::unordered_map<int, Array> weights{};
  bool caches_programs = true;
};

Subgraph prepare_subgraph(const std::shared_ptr<const Engine>& engine, const Partition& partition);

/// How a tensor that the host can see is stored.
DeviceType element_of(DataType type);

}  // namespace dunnock::opencl
