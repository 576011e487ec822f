#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "dunnock/session.hpp"
#include "graph/module.hpp"
#include "runtime/plan.hpp"
#include "runtime/watcher.hpp"

namespace dunnock::runtime {

/// What a loop has collected so far, in memory that is used again for each run.
struct Collection {
  Buffer buffer;
  int64_t size = 0;

  void append(std::span<const std::byte> bytes);
};

/// A run writes beside a variable's value, which is replaced only if the whole run succeeds.
struct StoredVariable {
  StoredTensor committed;
  StoredTensor written;
  bool is_written = false;

  [[nodiscard]] const StoredTensor& latest() const { return is_written ? written : committed; }
};

/// What all the graphs of one run share.
struct RunContext {
  Team& team;
  Watcher& watcher;

  int threads;
  const Limits& limits;
  std::span<const ir::Variable> declared_variables;
  std::span<StoredVariable> variables;
  const std::function<void(const WorkloadEvent&)>& observer;
  /// These two are as WorkloadEvent's `run` and `planning`.
  int64_t number = 0;
  std::chrono::nanoseconds planning{};
  int64_t loop_trips = 0;
};

/// The place in Model::nodes() of each of a graph's nodes, and then of what follows them all.
std::vector<int> number_nodes(const ir::Graph& graph, int first);

/// Offers memory for a graph's outputs, so that kernels can write straight to it.
class Destinations {
 public:
  virtual ~Destinations() = default;
  /// Null if it has none for this output. It may be asked more than once in a run.
  virtual void* find(size_t output, const Shape& shape) = 0;
};

/// Runs one program for one session, and keeps its memory and its latest plans.
class Executor {
 public:
  /// `first_node` is where the program's nodes start in Model::nodes().
  explicit Executor(const Program& program, int first_node = 0);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// The memory must stay as it is until the outputs have been read.
  void set_input(size_t index, const Slot& value) { slot(graph_.inputs[index]) = value; }
  void run(RunContext& run, Destinations* destinations = nullptr, LastRows last_rows = {});
  /// Valid until the next run. It may be in a destination, an input, or the executor's own memory.
  [[nodiscard]] const Slot& output(size_t index) const {
    return slots_[ir::index_of(graph_.outputs[index])];
  }

  /// No output lies in an arena, so executors that never run at once can pass one around.
  void swap_arenas(Executor& other) { std::swap(arena_, other.arena_); }

  /// Whether an input may be given as a TiedTensor that grows into this output: all that reads its
  /// elements is a workload's Growth, or an If whose branches each do that or pass it over. In
  /// growth.cpp.
  [[nodiscard]] bool can_grow(size_t input, size_t output) const;

 private:
  /// What a barrier keeps from run to run.
  struct BarrierState {
    std::vector<std::unique_ptr<Executor>> bodies;
    std::vector<Tensor> results;
    /// A loop's carried values for this trip and the next, and what it has collected.
    std::vector<StoredTensor> carried;
    std::vector<StoredTensor> next_carried;
    std::vector<Collection> collected;
  };

  struct SegmentState {
    std::list<Plan> plans;  ///< The latest first.
    BarrierState barrier;
  };

  Slot& slot(Value value) { return slots_[ir::index_of(value)]; }
  [[nodiscard]] DataType type(Value value) const { return graph_[value].info.type; }
  TensorView view(Value value) { return view_of(type(value), slot(value).shape, slot(value).data); }

  /// The segment's input that this is an end of, if it grows in place.
  TiedTensor* growing(const Plan& plan, const Plan::Entry& entry) {
    return entry.grown < 0 ? nullptr : slot(plan.segment.inputs[entry.grown]).growing;
  }
  /// The node that alone reads the value's elements, kNoNode if none does, or else kManyReaders.
  [[nodiscard]] int element_reader(Value value) const;
  void save_overwritten(const Plan& plan, const Plan::Step& step);

  Plan& find_plan(const Segment& segment, std::list<Plan>& plans, const LastRows& last_rows,
                  RunContext& run);
  void bind_memory(Plan& plan, Destinations* destinations);
  void run_plan(Plan& plan, RunContext& run);
  void run_step(const Plan& plan, const Plan::Step& step, RunContext& run,
                std::vector<TimedPart>* parts);
  void observe_step(Plan& plan, const Plan::Step& step, RunContext& run);
  /// Tells the observer of an event that covers these of the graph's nodes.
  void notify(WorkloadEvent event, std::span<const int> nodes, const RunContext& run) const;

  // In barriers.cpp
  void run_barrier(int index, BarrierState& state, RunContext& run, Destinations* destinations,
                   const LastRows& last_rows);
  void run_if(const ir::Node& node, BarrierState& state, RunContext& run,
              Destinations* destinations, const LastRows& last_rows);
  void run_loop(const ir::Node& node, const op::Loop& loop, BarrierState& state, RunContext& run);
  int64_t most_trips(const ir::Node& node, const op::Loop& loop);
  void evaluate(int index, BarrierState& state, const RunContext& run);

  const Program& program_;
  const ir::Graph& graph_;
  Wiring wiring_;
  std::vector<int> node_numbers_;
  /// A value that is skipped has no rank, so any branch may be passed it.
  std::vector<Slot> slots_;
  std::unordered_map<int, std::shared_ptr<void>> shared_states_;
  /// Arguments::growing, for the present step.
  std::vector<GrowingTensor*> growing_;
  std::vector<SegmentState> segments_;
  Buffer arena_;
  std::unordered_map<Value, StoredTensor> stored_;
};

}  // namespace dunnock::runtime
