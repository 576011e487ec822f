#pragma once

#include "runtime/compiled_model.hpp"
#include "runtime/guarded.hpp"
#include "runtime/run_queue.hpp"
#include "runtime/selection.hpp"

namespace dunnock::runtime {

/// For those that take RunOptions, and choose their outputs in another way.
void require_no_chosen_outputs(const RunOptions& options, std::string_view taker);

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
  [[nodiscard]] Tensors state();
  void restore(const Tensors& state);
  void reset();

  /// What is given for each port, or null. It is valid until the next call or run.
  std::span<const TensorView* const> match_inputs(std::span<const Input> inputs);
  /// A run for callers within the library. `inputs` has one for each port, which is null for a tied
  /// input that is to take its state.
  void execute(std::span<const TensorView* const> inputs, Destinations& destinations,
               const RunOptions& options, const LastRows& last_rows = {}) {
    execute(false, inputs, destinations, options, last_rows);
  }
  void tie(size_t output, size_t input, const TensorView* initial);
  /// Valid until the next call of `tie`.
  [[nodiscard]] TiedTensor& tied(size_t input) { return ties_[tie_of_[input]].value; }
  /// How long the last run that succeeded spent on plans.
  [[nodiscard]] std::chrono::nanoseconds planning() const { return planning_; }

  std::function<void(const WorkloadEvent&)> observer;

 private:
  static constexpr int kNotTied = -1;

  struct Tie {
    size_t output = 0;
    size_t input = 0;
    TiedTensor value;
  };

  /// Lets go of a queue that came through a fork.
  bool has_queue();
  /// The one that makes the outputs in `wanted_`, to which it adds the tied ones.
  Executor& executor_for_wanted();
  void bind_inputs(Executor& executor, std::span<const TensorView* const> inputs);
  /// If it `chooses`, it makes only those outputs.
  void execute(bool chooses, std::span<const TensorView* const> inputs, Destinations& destinations,
               const RunOptions& options, const LastRows& last_rows);
  void try_to_execute(Executor& executor, std::span<const TensorView* const> inputs,
                      Destinations& destinations, const RunOptions& options,
                      const LastRows& last_rows);
  /// Goes on with the model's other back ends, and the same state.
  void leave_backend(const BackendFailure& failure);

  std::shared_ptr<const CompiledModel> model_;
  const ir::Module& module_;
  std::shared_ptr<MemoryAccount> account_;
  /// For what the caller comes to own, which doesn't count towards the session's limit.
  std::shared_ptr<MemoryAccount> results_account_;
  /// Null unless a back end has failed. The executors are then for this.
  std::shared_ptr<const CompiledModel> fallback_;
  std::optional<Executors> executors_;
  int64_t runs_ = 0;
  std::chrono::nanoseconds planning_{};
  std::vector<StoredVariable> variables_;
  std::vector<Tie> ties_;
  /// For each input, its place in `ties_`.
  std::vector<int> tie_of_;
  // What the present run is given for each port. They are members so that a run allocates nothing.
  std::vector<const TensorView*> given_inputs_;
  std::vector<const MutableTensorView*> given_outputs_;
  std::vector<bool> wanted_;
  /// Made by the first asynchronous run. It is last, so that its jobs end before all else does.
  std::unique_ptr<RunQueue> queue_;
};

}  // namespace dunnock::runtime
