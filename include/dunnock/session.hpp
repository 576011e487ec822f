#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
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

/// Tensors that the caller owns, in the model's order.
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
};

/// One caller's working memory and recurrent state. One thread may use it at a time. It keeps its
/// model alive, and stays usable after a failed run.
class DUNNOCK_API Session {
 public:
  Session(Session&& other) noexcept;
  Session& operator=(Session&& other) noexcept;
  ~Session();

  /// The inputs are read in place, and their shapes set the dynamic dimensions.
  Tensors run(std::span<const Input> inputs);
  Tensors run(std::initializer_list<Input> inputs) { return run(std::span(inputs)); }

  /// Writes into the caller's buffers, which must have the results' types and shapes, and overlap
  /// nothing. Outputs may be left out. With unchanged shapes on `cpu`, it allocates nothing.
  void run_into(std::span<const Input> inputs, std::span<const Output> outputs);
  void run_into(std::initializer_list<Input> inputs, std::initializer_list<Output> outputs) {
    run_into(std::span(inputs), std::span(outputs));
  }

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

  /// Calls `observer` after each workload of each run, on the caller's thread. Empty turns it off.
  void observe(std::function<void(const WorkloadEvent&)> observer);

 private:
  friend class Model;
  explicit Session(std::unique_ptr<runtime::SessionState> state);

  std::unique_ptr<runtime::SessionState> state_;
};

}  // namespace dunnock
