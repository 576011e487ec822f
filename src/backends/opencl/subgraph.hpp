#pragma once

#include <map>

#include "backends/grouping.hpp"
#include "backends/opencl/compiler.hpp"
#include "backends/opencl/tiling.hpp"
#include "backends/opencl/weights.hpp"
#include "dunnock/options.hpp"

namespace dunnock::opencl {

/// What all the partitions of a model share.
struct Engine {
  explicit Engine(const Options& options);

  /// One of Options::dma_buffers that the device has imported.
  struct Import {
    std::span<const std::byte> mapping;
    Memory memory;
  };

  Device device;
  DiskCache cache;
  Compiler compiler;
  bool fp16;
  bool tune;
  std::function<void(int, int)> tuning_progress;
  int64_t working_bytes;
  std::vector<Import> imports;
};

/// A partition whose constants are on the device, before any shape is known.
struct Subgraph {
  std::shared_ptr<const Engine> engine;
  const ir::Graph& graph;
  /// With no node taken, as what is fused depends on the shapes.
  OpenNodes edges;
  std::vector<int> nodes{};
  /// What crosses from and to the host.
  std::vector<Value> inputs{};
  std::vector<Value> outputs{};
  std::vector<Growth> growths{};
  /// Of every value that a kernel may read or write. A view has the block of what it views.
  std::unordered_map<Value, Array> arrays{};
  /// By the product's node, or the first of its siblings.
  std::unordered_map<int, Weights> weights{};
  /// Those that follow its float products, which may then all have one kernel.
  std::vector<op::UnaryKind> activations{};
  /// For each form of product, the few tilings that are built, as places in the device's list.
  std::map<ProductForm, std::vector<int>> tilings{};
  /// Stands for its operators and types, in the key of its tuning.
  size_t digest = 0;
};

/// It can run once all that this adds to `fillings` have been called.
Subgraph prepare_subgraph(const std::shared_ptr<const Engine>& engine, const Partition& partition,
                          std::vector<Filling>& fillings);

}  // namespace dunnock::opencl
