#pragma once

// A segment, made ready for one set of shapes: its kernels, and where each tensor lies. It keeps
// all that it has inferred, so that it can be revised for other shapes by redoing only what they
// change. A new plan is the revision of an empty one.

#include <memory>
#include <unordered_map>

#include "core/arena.hpp"
#include "dunnock/error.hpp"
#include "dunnock/session.hpp"
#include "runtime/stored_tensor.hpp"
#include "runtime/wiring.hpp"

namespace dunnock::runtime {

/// Says that only so many of the last rows of one of a graph's outputs are needed. A row is its
/// last axis, and all the others count rows. The output then has at least those, and may have all.
struct LastRows {
  int output = -1;
  int64_t count = 0;

  bool operator==(const LastRows& other) const = default;
};

/// The end of a segment that makes only the last rows of its values.
struct RowCut {
  /// Its views, and its workloads' last nodes, ascending.
  std::vector<int> nodes{};
  /// What those read or write row by row, ascending.
  std::vector<Value> values{};
  /// In each of the values when it is whole.
  int64_t rows = 0;
};

struct Plan final : Specialization {
  /// The memory that a tensor or a kernel's scratch needs, and has.
  struct Room {
    static constexpr int64_t kNotInArena = -1;

    int64_t bytes = 0;
    /// What the next layout should give it.
    int64_t wanted = 0;
    int64_t given = kNotInArena;

    /// Returns whether the layout still suits it.
    bool resize(int64_t size);
  };

  /// What is known of a value.
  struct Entry {
    /// Set for a key or a folded value.
    std::unique_ptr<Tensor> elements;
    /// For either end of a Growth that is in place, the segment's input that grows.
    int grown = -1;
    int64_t capacity = 0;
    TensorInfo info{DataType::Float32, Shape::unranked()};
    Room room;
  };

  /// Where an Attention that grows its past in place writes its new rows.
  struct Offsets {
    /// Which of the workload's inputs says so, or -1 if they follow the past.
    int input = -1;
    bool is_wide = false;
    int64_t count = 0;
    int64_t past = 0;
  };

  /// One for each workload. That which is a view, or has nothing to write, has no `kernel.run`.
  struct Step {
    /// The workload's last node.
    int node = 0;
    /// Where its inputs, its outputs and its scratch are in `pointers`.
    int first_input = 0;
    int first_output = 0;
    int scratch_pointer = 0;
    Offsets offsets;
    /// The workload's, if it `copies_growths`.
    std::span<const Growth> copied_growths;
    Kernel kernel;
    bool is_cut = false;
    /// Where its outputs are in `views`, if it is a view.
    int first_view = 0;
    int64_t operations = 0;
    int64_t charge = 0;
    Room scratch;
  };

  /// Sets one of `addresses` to an offset from another.
  struct Alias {
    int address = 0;
    int from = 0;
    int64_t offset = 0;
  };

  /// Memory that is written here and read after the segment, so it lies outside the arena.
  struct Export {
    /// The first of the segment's outputs that lies in it, and its entry.
    Value value = Value::None;
    int entry = 0;
    /// The entry of the value that fills it.
    int whole = 0;
    /// The graph's output that `value` is, or -1.
    int graph_output = -1;
  };

  struct Allocation {
    /// Value::None for a kernel's scratch.
    Value value = Value::None;
    ArenaBlock extent;
  };

  Plan(const Program& of_program, const Wiring& of_wiring, const Segment& of_segment, int threads);

  [[nodiscard]] const TensorInfo& info(Value value) const override;
  [[nodiscard]] const TensorView* values(Value value) const override;
  [[nodiscard]] int threads() const override { return most_threads; }
  [[nodiscard]] int64_t capacity(Value value) const override;
  [[nodiscard]] std::shared_ptr<void>* shared_state(int node) const override {
    return shared_states == nullptr ? nullptr : &(*shared_states)[node];
  }

  /// -1 for a constant. Within the cut, a value that it takes by rows has an entry for just those.
  [[nodiscard]] int entry_of(Value value, bool within_cut = false) const;
  /// How many entries come before the cut's.
  [[nodiscard]] int whole_entries() const;
  [[nodiscard]] bool is_cut(int node) const;
  [[nodiscard]] bool makes(Value value) const;
  /// Whether its value is all of its memory.
  [[nodiscard]] bool fills(const Export& exported) const;
  /// Of a node that a workload covers.
  [[nodiscard]] int step_of(int node) const;
  [[nodiscard]] const Workload& workload(const Step& step) const {
    return program.nodes[step.node].workload;
  }

  const Program& program;
  const ir::Graph& graph;
  const Wiring& wiring;
  const Segment& segment;
  int most_threads;
  /// The executor's, by each workload's last node.
  std::unordered_map<int, std::shared_ptr<void>>* shared_states = nullptr;

  /// The segment's inputs, then what its nodes make, and then the cut's values.
  std::vector<Entry> entries;
  std::vector<Step> steps;
  LastRows last_rows;
  RowCut cut;
  /// For each of the segment's nodes, ops::operation_count, and whether it must be inferred again.
  std::vector<int64_t> node_operations;
  std::vector<uint8_t> stale_nodes;
  std::vector<uint8_t> stale_steps;
  /// What a run of it counts towards the limit, where moving an element is one.
  int64_t operations = 0;
  int64_t folded_bytes = 0;

  /// One for each entry, and then the arena's and any others. A run sets those of the inputs, the
  /// exports and the arena, and then applies the aliases. It is empty until the first layout.
  std::vector<std::byte*> addresses;
  std::vector<Alias> placed;
  std::vector<Alias> views;
  std::vector<Export> exports;
  /// The entry of each of the segment's outputs.
  std::vector<int> results;
  /// The address of each of `pointers`, which are the steps' arguments.
  std::vector<int> uses;
  std::vector<void*> pointers;
  /// What lies in the arena, in the order of first use.
  std::vector<Allocation> blocks;
  /// memory_of this plan, once a run of it has been observed.
  std::optional<std::vector<MemoryBlock>> memory;
  int64_t arena_bytes = 0;
};

// These two are in plan_revision.cpp. `slots` has an entry for each of the graph's values.

bool holds_for(const Plan& plan, std::span<const Slot> slots, const LastRows& last_rows);

/// Makes the plan hold for these. If it throws, the plan is of no further use.
void revise(Plan& plan, std::span<const Slot> slots, const LastRows& last_rows,
            const Limits& limits);

/// The most of the plan that can make just the rows that are needed, once its shapes are inferred.
/// In row_cut.cpp.
RowCut cut_rows(const Plan& plan);
/// The shape of the last rows of one of the cut's values.
Shape with_rows(Shape shape, int64_t count);

/// Gives all that the steps use an address, and what grows some spare room if `with_spare`. In
/// plan_layout.cpp.
void lay_out(Plan& plan, bool with_spare);

/// The plan's blocks as reports show them, in the order of their first workloads' ids.
std::vector<MemoryBlock> memory_of(const Plan& plan, int arena);

/// Throws ErrorKind::Limit if the tensor is larger than is allowed.
void check_size(const TensorInfo& info, const Limits& limits);

/// Throws an error that arose from a node's shapes or data as a fault of the run's inputs.
[[noreturn]] void rethrow_from_run(const ir::Node& node, const Error& error);
/// Throws BackendFailure if the error is that of a back end that a session might do without.
void blame_backend(const NodeProgram& prepared, const Error& error);

}  // namespace dunnock::runtime
