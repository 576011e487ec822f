#pragma once

// A subgraph, made ready for one set of shapes: its launches, and where each tensor lies.

#include <array>

#include "backends/opencl/fused_layer.hpp"

namespace dunnock::opencl {

/// Each session has a buffer for each of the first three. Its caches are in others.
enum MemoryRegion : uint8_t { kInputs, kOutputs, kArena, kCaches };

/// A line of any device's cache.
inline constexpr int64_t kBlockAlignment = 128;

/// The outputs start with the four integers of kernels/indices.cl's report.
inline constexpr int64_t kFaultBytes = 16;

struct Place {
  MemoryRegion region = kArena;
  /// Which of the subgraph's inputs or growths it is, in those regions.
  int port = -1;
  int64_t offset = 0;
  int64_t bytes = 0;
};

/// What the host has to do for an Attention with a past, once it has run.
struct Extension {
  const ir::Node* node = nullptr;
  ops::AttentionSizes sizes;
  Place offsets;
  /// For each of the keys and the values that grows in place.
  struct Side {
    int growth = 0;
    size_t output = 0;
    int64_t capacity = 0;
    int64_t row_bytes = 0;
    Place new_rows;
  };
  std::vector<Side> sides{};
};

/// For each of the subgraph's nodes, FusedLayer::choice. Nodes past the end take the last.
using Choices = std::vector<uint8_t>;

struct Schedule {
  Choices choices;
  /// Later schedules share those whose shapes are the same.
  std::vector<std::shared_ptr<const Dispatch>> dispatches;
  /// For each array of each launch, unless it is a constant.
  std::vector<Place> operands;
  std::vector<Place> inputs;
  /// That of a view may be an input's.
  std::vector<Place> outputs;
  std::vector<Extension> extensions;
  std::array<int64_t, kCaches> region_bytes{};
  /// The inputs after so many bytes follow from the shapes, and needn't be sent again.
  int64_t changing_bytes = 0;
};

/// Builds any kernels that it needs. Without an `earlier` schedule, it also builds those that other
/// shapes would choose.
Schedule write_schedule(const Subgraph& subgraph, const Specialization& shapes,
                        const Choices& choices, const Schedule* earlier);

/// Fills in all but the dispatches. In layout.cpp.
void lay_out(const Subgraph& subgraph, const Specialization& shapes, Schedule& schedule);

/// A node's index among the subgraph's.
size_t place_of_node(const Subgraph& subgraph, int node);

}  // namespace dunnock::opencl
