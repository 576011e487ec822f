#pragma once

// What the runtime asks of a back end. Work goes through three stages: a Backend prepares
// Workloads once for a model, a Workload is specialised into a Kernel once for a session's set of
// shapes, and a Kernel runs.

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/thread_pool.hpp"
#include "graph/graph.hpp"

namespace dunnock {

/// A piece of a workload's run that a device has timed, which profiles show as a workload.
struct TimedPart {
  /// Below the workload's `parts`, and the same in every run.
  int number = 0;
  /// Indices into the graph's nodes. A transfer has none, and is named after its kernel.
  std::span<const int> nodes{};
  std::string_view kernel{};
  /// From the start of the workload's run.
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds duration{};
  int64_t operations = 0;
  int64_t bytes = 0;
};

/// The session's tensor at both ends of a Growth that is in place, as a back end sees it that works
/// on a copy in memory of its own. The host's rows stay the true ones.
class GrowingTensor {
 public:
  /// Saves the committed rows from `first` up to `end`, which are about to be overwritten.
  virtual void save_rows(int64_t first, int64_t end) = 0;

  /// The back end's, for as long as the tensor lives.
  std::shared_ptr<void> copy;
  /// How many of the first rows the copy has. The session lowers it when it changes any of them.
  int64_t copied_rows = 0;

 protected:
  ~GrowingTensor() = default;
};

/// The memory and threads of one run of a kernel. Tensors are dense and in host memory, aligned
/// only to their element size, and have no slack after their end. No output overlaps anything.
struct Arguments {
  /// In the order of the workload's lists. An input that is left out is null.
  const void* const* inputs = nullptr;
  void* const* outputs = nullptr;
  /// The kernel's `scratch_bytes`, aligned to kAlignment, holding anything.
  std::byte* scratch = nullptr;
  Team& team;
  /// Null unless the run is observed. A workload that has `parts` adds them here.
  std::vector<TimedPart>* parts = nullptr;
  /// If the workload `copies_growths`, one for each of them, which is null unless it is in place.
  GrowingTensor* const* growing = nullptr;

  template <typename T>
  [[nodiscard]] const T* input(size_t index) const {
    return static_cast<const T*>(inputs[index]);
  }
  template <typename T>
  [[nodiscard]] T* output(size_t index) const {
    return static_cast<T*>(outputs[index]);
  }
};

/// A workload, for one set of shapes. It belongs to one session, and its workload outlives it.
struct Kernel {
  /// The algorithm, for profiles, such as "winograd_4x3.avx2".
  std::string name{};
  std::function<void(const Arguments&)> run{};
  int64_t scratch_bytes = 0;
  /// In place of `run`: each output is the first input's own bytes, from this offset on.
  std::vector<int64_t> view_offsets{};
};

/// What is known when a workload is specialised: the static shape of every value that its nodes
/// read or write, and the elements of those that ops::sizes_output names.
class Specialization {
 public:
  virtual ~Specialization() = default;

  [[nodiscard]] virtual const TensorInfo& info(Value value) const = 0;
  /// Null if they aren't known until the run. Otherwise they are valid for the kernel's life.
  /// Large constants are known only if they are among some workload's inputs.
  [[nodiscard]] virtual const TensorView* values(Value value) const = 0;
  /// The most threads that a run may have.
  [[nodiscard]] virtual int threads() const = 0;
  /// 0, unless the value is either end of a Growth that is in place. Each of its matrices then
  /// starts so many rows after the last, and both ends are the same memory.
  [[nodiscard]] virtual int64_t capacity(Value /*value*/) const { return 0; }
  /// A place for what all of a session's kernels of one workload share, whatever their shapes. The
  /// workload is named by its last node. It is null if the kernel is for no session.
  [[nodiscard]] virtual std::shared_ptr<void>* shared_state(int /*node*/) const { return nullptr; }

  [[nodiscard]] ops::Operands operands(const ir::Node& node) const;
  [[nodiscard]] std::vector<TensorInfo> outputs(const ir::Node& node) const;
};

/// An output that is an input with more rows, along their second-last axis, such as a cache of
/// keys. Where the session has room for those, the kernel writes just the new rows.
struct Growth {
  Value from = Value::None;
  Value to = Value::None;
};

/// One or more nodes, prepared. It runs in the place of its last node, so nothing before that may
/// read its outputs. All of a model's sessions share it.
struct Workload {
  /// Indices into the graph's nodes, ascending.
  std::vector<int> nodes{};
  /// What its kernels read, which may hold Value::None. A constant that no workload lists is freed
  /// once all are prepared, so leave out those that have been packed.
  std::vector<Value> inputs{};
  /// What its kernels write: at least all that is read outside it.
  std::vector<Value> outputs{};
  /// Called from any thread, and never when all the outputs are empty.
  std::function<Kernel(const Specialization&)> specialize{};
  /// The most TimedParts that a run reports, in place of the whole.
  int parts = 0;
  /// Those that its kernels can make in place.
  std::vector<Growth> growths{};
  /// Whether its kernels make those in a copy, and then save and write the host's rows themselves.
  bool copies_growths = false;
  /// Whether `specialize` may throw ErrorKind::Backend, as it builds or allocates for new shapes.
  /// The session then goes on without this back end, if later ones can run the model.
  bool may_fail = false;
};

class WeightCache;

/// A run of nodes that one back end has accepted, with no other work between them.
struct Partition {
  /// It outlives the workloads, at this address.
  const ir::Graph& graph;
  const ir::Links& links;
  /// Indices into the graph's nodes, ascending.
  std::span<const int> nodes;
  /// For preparing weights.
  Team& team;
  /// Holds packed weights that come from a .dnk file or from a like layer, and takes new ones.
  WeightCache* cache = nullptr;
};

/// A back end with memory of its own makes one workload of a whole partition, and keeps the inner
/// tensors in its kernel, so that they cross to the host only at the partition's edge.
class Backend {
 public:
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  /// What it runs on.
  [[nodiscard]] virtual std::string description() const = 0;

  /// Why it can't run this valid node, or nothing if it can, whatever unknown dimensions and
  /// ranks turn out to be.
  [[nodiscard]] virtual std::optional<std::string> refusal(const ir::Graph& graph,
                                                           const ir::Node& node) const = 0;

  /// How many operations the host could do while so many bytes go to this back end's memory or come
  /// back. Where a model is split, a piece with fewer goes to a later back end, if one takes it.
  [[nodiscard]] virtual int64_t transfer_cost(int64_t /*bytes*/) const { return 0; }

  /// Workloads that cover each of the partition's nodes once. Views (ops::is_view) may be left
  /// out, and then cost nothing. After an ErrorKind::Backend, the model does without this back end.
  [[nodiscard]] virtual std::vector<Workload> prepare(const Partition& partition) const = 0;
};

}  // namespace dunnock
