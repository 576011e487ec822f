#pragma once

#include "runtime/compiled_model.hpp"
#include "runtime/executor.hpp"

namespace dunnock::runtime {

/// What is behind a Session, whose functions these are.
class SessionState {
 public:
  explicit SessionState(std::shared_ptr<const CompiledModel> model);

  Tensors run(std::span<const Input> inputs);
  void run_into(std::span<const Input> inputs, std::span<const Output> outputs);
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

  void execute(std::span<const Input> inputs, Destinations& destinations);
  void bind_inputs(std::span<const Input> inputs);

  std::shared_ptr<const CompiledModel> model_;
  const ir::Module& module_;
  Executor executor_;
  std::vector<StoredTensor> variables_;
  std::vector<Tie> ties_;
  // What the present run is given for each port. They are members so that a run allocates nothing.
  std::vector<const TensorView*> given_inputs_;
  std::vector<const MutableTensorView*> given_outputs_;
};

}  // namespace dunnock::runtime
