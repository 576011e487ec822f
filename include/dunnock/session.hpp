#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "dunnock/tensor.hpp"

namespace dunnock {

namespace runtime {
class SessionState;
}

/// A tensor for one of the model's ports. Those without a name take the remaining ports in order.
template <typename View>
struct Binding {
  Binding(const View& view) : tensor(view) {}  // NOLINT(google-explicit-constructor)
  Binding(std::string_view port, const View& view) : name(port), tensor(view) {}

  std::string_view name;
  View tensor;
};
using Input = Binding<TensorView>;
using Output = Binding<MutableTensorView>;

struct NamedTensor {
  std::string name{};
  Tensor tensor{};
  std::string alias{};
};

/// Tensors that the caller owns, in the model's order unless they were chosen.
class DUNNOCK_API Tensors {
 public:
  Tensors() = default;
  explicit Tensors(std::vector<NamedTensor> tensors) : tensors_(std::move(tensors)) {}

  /// Both throw if there is no such tensor.
  const Tensor& operator[](std::size_t index) const;
  const Tensor& operator[](std::string_view name) const;

  [[nodiscard]] std::size_t size() const { return tensors_.size(); }
  [[nodiscard]] auto begin() const { return tensors_.begin(); }
  [[nodiscard]] auto end() const { return tensors_.end(); }

 private:
  std::vector<NamedTensor> tensors_;
};

/// When a run is to end early, and what it gives. It looks between workloads, between a workload's
/// tasks, and on each trip of a loop. Later releases may add fields at the end.
struct RunOptions {
  /// A request to stop, from any thread, fails the run with ErrorKind::Cancelled.
  std::stop_token stop{};
  /// Past this, the run fails with ErrorKind::Deadline.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// Is asked often, on the thread that leads the run. True fails it with ErrorKind::Cancelled.
  std::function<bool()> cancelled{};
  /// The outputs to give, in this order; or all, if it is empty. Work that neither these nor the
  /// state need is skipped. Only Session's run, run_async and run_then take it.
  std::vector<std::string> outputs{};
};

/// One thread's share of a workload: from the start of its first task to the end of its last.
struct ThreadSpan {
  /// 0 is the thread that leads the run.
  int thread = 0;
  std::chrono::steady_clock::time_point start{};
  std::chrono::nanoseconds duration{};
};

/// A stretch of a session's working memory, and the workloads between which it is in use.
struct MemoryBlock {
  /// The tensor's name, or else that of the layer that makes it.
  std::string name{};
  /// 0 for the model's own graph. Each subgraph has an arena of its own, with another number.
  int arena = 0;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  int first_workload = 0;
  int last_workload = 0;
  /// Whether it is a kernel's own space, rather than a tensor.
  bool is_scratch = false;
};

/// One run of one workload. All that it refers to is valid only during the call that is given it.
struct WorkloadEvent {
  /// The same for every session of a model, and for every shape.
  int id = 0;
  /// The source model's names for the layers that it covers, joined by " + ".
  std::string_view name{};
  std::string_view backend{};
  std::string_view kernel{};
  std::chrono::steady_clock::time_point start{};
  std::chrono::nanoseconds duration{};
  /// The arithmetic in the operators' definitions, where a multiply-add is two operations.
  std::int64_t operations = 0;
  /// The size of its inputs, weights and outputs.
  std::int64_t bytes = 0;
  /// What it read, less the weights that it has packed, and what it wrote.
  std::span<const Input> inputs{};
  std::span<const Input> outputs{};
  /// Empty unless its work was shared among threads.
  std::span<const ThreadSpan> threads{};
  /// What it covers, as indices into Model::nodes(). A transfer covers none.
  std::span<const int> nodes{};
  /// How many runs the session had started before this one.
  std::int64_t run = 0;
  /// Whether a device ran and timed it. Tensors stay on the device, so of the events that follow
  /// each other there, only the first has `inputs` and only the last has `outputs`.
  bool on_device = false;
  /// The working memory that it is the first to use.
  std::span<const MemoryBlock> memory{};
  /// How long this run has spent so far on plans for shapes that were new to the session.
  std::chrono::nanoseconds planning{};
};

/// One caller's working memory and recurrent state. One thread may use it at a time. It keeps its
/// model alive. A run that fails leaves the state as it was, and the session usable.
class DUNNOCK_API Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// The inputs are read in place, and their shapes set the dynamic dimensions.
  Tensors run(std::span<const Input> inputs, const RunOptions& options = {});
  Tensors run(std::initializer_list<Input> inputs, const RunOptions& options = {}) {
    return run(std::span(inputs), options);
  }

  /// Writes into the caller's buffers, which must have the results' types and shapes, and overlap
  /// nothing. Outputs may be left out, which skips their work. With unchanged shapes and outputs on
  /// `cpu`, it allocates nothing.
  void run_into(std::span<const Input> inputs, std::span<const Output> outputs,
                const RunOptions& options = {});
  void run_into(std::initializer_list<Input> inputs, std::initializer_list<Output> outputs,
                const RunOptions& options = {}) {
    run_into(std::span(inputs), std::span(outputs), options);
  }

  /// Queues a run for a thread of the session's own, and returns at once. The inputs' elements must
  /// stay as they are until it is done. Queued runs go in order, and the session's other functions,
  /// and its destructor, wait for them all.
  std::future<Tensors> run_async(const std::vector<Input>& inputs, RunOptions options = {});
  /// The same, but calls `done` on that thread, with the outputs or else the failure. `done` may
  /// queue more runs, and must not throw or destroy the session.
  void run_then(const std::vector<Input>& inputs,
                std::function<void(Tensors outputs, std::exception_ptr failure)> done,
                RunOptions options = {});

  /// Makes an input part of the state: a run that isn't given it takes the last run's `output`.
  /// It starts as zeros, of the input's static or default shape, or as a copy of `initial`.
  void tie(std::string_view output, std::string_view input);
  void tie(std::string_view output, std::string_view input, const TensorView& initial);

  /// A copy of the model's variables and the tied inputs.
  [[nodiscard]] Tensors state() const;
  /// Sets those of them that `state` names.
  void restore(const Tensors& state);
  /// Returns them all to their first values.
  void reset();

  /// Calls `observer` after each workload of each run, on the thread that leads it. Empty turns it
  /// off.
  void observe(std::function<void(const WorkloadEvent&)> observer);

 private:
  friend class Model;
  friend struct Internals;
  explicit Session(std::unique_ptr<runtime::SessionState> state);

  std::unique_ptr<runtime::SessionState> state_;
};

}  // namespace dunnock
