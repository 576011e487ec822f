#pragma once

#include "runtime/compiled_model.hpp"
#include "runtime/executor.hpp"
#include "runtime/guarded.hpp"
#include "runtime/run_queue.hpp"

namespace dunnock::runtime {

/// What is behind a Session, whose functions these are.
class SessionState {
 public:
  explicit SessionState(std::shared_ptr<const CompiledModel> model);

  SessionState(const SessionState&) = delete;
  SessionState& operator=(const SessionState&) = delete;
  ~SessionState();

  /// Does the work of a public call, after any queued runs, and on the session's memory account.
  template <typename Function>
  auto call(const Function& function) {
    return guarded([&] {
      if (has_queue()) queue_->wait();
      const MemoryScope scope(account_.get());
      return function();
    });
  }
  void enqueue(std::function<void()> job);

  Tensors run(std::span<const Input> inputs, const RunOptions& options);
  void run_into(std::span<const Input> inputs, std::span<const Output> outputs,
                const RunOptions& options);
  void tie(std::string_view output, std::string_view input, const TensorView* initial);
  [[nodiscard]] Tensors state() const;
  void restore(const Tensors& state);
  void reset();

  std::function<void(const WorkloadEvent&)> observer;

 private:
  struct Tie {
    size_t output = 0;
    size_t input = 0;
    Tensor initial;
    StoredTensor present;
    /// An output may be another tied input's memory, so all are copied before any is replaced.
    StoredTensor next;
  };

  /// Lets go of a queue that came through a fork.
  bool has_queue();
  void execute(std::span<const Input> inputs, Destinations& destinations,
               const RunOptions& options);
  void bind_inputs(std::span<const Input> inputs);

  std::shared_ptr<const CompiledModel> model_;
  const ir::Module& module_;
  std::shared_ptr<MemoryAccount> account_;
  /// For what the caller comes to own, which doesn't count towards the session's limit.
  std::shared_ptr<MemoryAccount> results_account_;
  Executor executor_;
  std::vector<StoredVariable> variables_;
  std::vector<Tie> ties_;
  // What the present run is given for each port. They are members so that a run allocates nothing.
  std::vector<const TensorView*> given_inputs_;
  std::vector<const MutableTensorView*> given_outputs_;
  /// Made by the first asynchronous run. It is last, so that its jobs end before all else does.
  std::unique_ptr<RunQueue> queue_;
};

}  // namespace dunnock::runtime
