#pragma once

// A segment, made ready for one set of shapes: its kernels, and where each tensor lies.

#include <list>

#include "core/arena.hpp"
#include "core/memory.hpp"
#include "dunnock/error.hpp"
#include "dunnock/session.hpp"
#include "runtime/program.hpp"

namespace dunnock::runtime {

/// The present shape and place of a value that crosses between segments.
struct Slot {
  Shape shape;
  const void* data = nullptr;
};

struct Plan {
  struct Step {
    const NodeProgram* node = nullptr;
    Kernel kernel;
    /// Where its inputs, then its outputs, and then its scratch are in `pointers` and `shapes`.
    size_t first_pointer = 0;
    int64_t operations = 0;
    int64_t bytes = 0;
  };

  /// Sets one of `pointers`, before each run, to an offset from one of `bases`.
  struct Patch {
    size_t pointer = 0;
    size_t base = 0;
    int64_t offset = 0;
  };

  /// Memory that is written here and read after the segment, so it lies outside the arena.
  struct Export {
    Value value = Value::None;
    int64_t bytes = 0;
    Shape shape;
    /// The graph's output that is exactly this memory, or -1.
    int graph_output = -1;
  };

  struct Allocation {
    /// Value::None for a kernel's scratch.
    Value value = Value::None;
    ArenaBlock extent;
  };

  // What it holds for, in the order of the segment's lists.
  std::vector<Shape> input_shapes;
  std::vector<Tensor> keys;

  std::vector<Step> steps;
  std::vector<Export> exports;
  /// What lies in the arena, in the order of first use.
  std::vector<Allocation> blocks;
  /// memory_of this plan, once a run of it has been observed.
  std::optional<std::vector<MemoryBlock>> memory;
  int64_t arena_bytes = 0;
  /// What a run of it counts towards the limit, where moving an element is one.
  int64_t operations = 0;
  /// Folded values, which kernels and later segments read in place.
  std::list<Tensor> constants;

  /// The arena, then the segment's inputs, then the exports.
  std::vector<std::byte*> bases;
  std::vector<Patch> patches;
  /// Those of the steps, and last those of the segment's outputs.
  std::vector<void*> pointers;
  std::vector<Shape> shapes;
};

/// `slots` has an entry for each of the graph's values.
Plan make_plan(const Program& program, const Segment& segment, std::span<const Slot> slots,
               int threads, const Limits& limits);

/// The plan's blocks as reports show them, in the order of their first workloads' ids.
std::vector<MemoryBlock> memory_of(const ir::Graph& graph, const Plan& plan, int arena);

/// Throws ErrorKind::Limit if the tensor is larger than is allowed.
void check_size(const TensorInfo& info, const Limits& limits);

/// Throws an error that arose from a node's shapes or data as a fault of the run's inputs.
[[noreturn]] void rethrow_from_run(const ir::Node& node, const Error& error);

}  // namespace dunnock::runtime
