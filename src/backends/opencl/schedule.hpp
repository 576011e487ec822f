#pragma once

// A subgraph, made ready for one set of shapes: its launches, and where each tensor lies. Sessions
// may share it.

#include <array>

#include "backends/opencl/compiler.hpp"
#include "backends/opencl/subgraph.hpp"
#include "core/arena.hpp"

namespace dunnock::opencl {

/// Each session has a buffer for each of these.
enum MemoryRegion : uint8_t { kInputs, kOutputs, kArena, kRegions };

struct DeviceBlock {
  MemoryRegion region = kArena;
  ArenaBlock extent{};
};

/// One layer's launches.
struct Dispatch {
  std::vector<int> nodes{};
  std::vector<Launch> launches{};
  /// The name of each launch's kernel in the program.
  std::vector<std::string> functions{};
  int64_t operations = 0;
  int64_t bytes = 0;
};

/// A Gather's indices, which are one of the subgraph's inputs, and the size that they must be
/// within.
struct IndexCheck {
  size_t input = 0;
  TensorInfo info{};
  int64_t size = 0;
};

struct Schedule {
  std::vector<Dispatch> dispatches;
  /// The first are the subgraph's inputs.
  std::vector<DeviceBlock> blocks;
  /// The block of each of the subgraph's outputs. That of a view may be an input's.
  std::vector<int> output_blocks;
  std::array<int64_t, kRegions> region_bytes{};
  std::vector<IndexCheck> index_checks;
  std::string source;
  ProgramHandle program;

  /// The one buffer through which inputs and outputs pass to a device with memory of its own.
  [[nodiscard]] int64_t staging_bytes() const {
    return region_bytes[kInputs] + region_bytes[kOutputs];
  }
};

/// For each dispatch, an index into preferences(). Dispatches past the end take the last.
using Choices = std::vector<uint8_t>;

/// All but the program. No work-group is larger than `largest_group`, a power of two.
Schedule write_schedule(const Subgraph& subgraph, const Specialization& shapes,
                        const Choices& choices, int64_t largest_group);

/// Compiles a schedule that was written with these choices. Where the driver can't run one of the
/// kernels in so large a group, it is written again with smaller ones.
Schedule compile_schedule(Schedule schedule, const Subgraph& subgraph, const Specialization& shapes,
                          const Choices& choices);

/// The largest work-group that is tried on the device.
int64_t largest_group_of(const Device& device);

}  // namespace dunnock::opencl
