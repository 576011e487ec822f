#include "dunnock/session.hpp"

#include <algorithm>

#include "runtime/session_state.hpp"

namespace dunnock {

using runtime::guarded;

const Tensor& Tensors::operator[](std::size_t index) const {
  if (index >= size()) {
    fail(ErrorKind::InvalidArgument, "there is no tensor {} among {}", index, size());
  }
  return tensors_[index].tensor;
}

const Tensor& Tensors::operator[](std::string_view name) const {
  auto found = std::ranges::find(tensors_, name, &NamedTensor::name);
  if (found == end() && !name.empty())
    found = std::ranges::find(tensors_, name, &NamedTensor::alias);
  if (found == end()) fail(ErrorKind::InvalidArgument, "there is no tensor \"{}\"", name);
  return found->tensor;
}

Session::Session(std::unique_ptr<runtime::SessionState> state) : state_(std::move(state)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

Tensors Session::run(std::span<const Input> inputs, const RunOptions& options) {
  return state_->call([&] { return state_->run(inputs, options); });
}

void Session::run_into(std::span<const Input> inputs, std::span<const Output> outputs,
                       const RunOptions& options) {
  state_->call([&] { state_->run_into(inputs, outputs, options); });
}

std::future<Tensors> Session::run_async(const std::vector<Input>& inputs, RunOptions options) {
  return guarded([&] {
    auto promise = std::make_shared<std::promise<Tensors>>();
    std::future<Tensors> future = promise->get_future();
    const auto settle = [promise](Tensors outputs, const std::exception_ptr& failure) {
      if (failure) {
        promise->set_exception(failure);
      } else {
        promise->set_value(std::move(outputs));
      }
    };
    run_then(inputs, settle, std::move(options));
    return future;
  });
}

void Session::run_then(const std::vector<Input>& inputs,
                       std::function<void(Tensors, std::exception_ptr)> done, RunOptions options) {
  guarded([&] {
    if (!done) fail(ErrorKind::InvalidArgument, "an asynchronous run needs a function to call");
    // The caller's names needn't outlive this call.
    std::vector<std::string> names(inputs.size());
    std::ranges::transform(inputs, names.begin(), &Input::name);
    state_->enqueue([state = state_.get(), inputs = inputs, names = std::move(names),
                     done = std::move(done), options = std::move(options)]() mutable {
      for (size_t i = 0; i < names.size(); ++i) inputs[i].name = names[i];
      Tensors outputs;
      std::exception_ptr failure;
      try {
        outputs = state->call([&] { return state->run(inputs, options); });
      } catch (...) {
        failure = std::current_exception();
      }
      done(std::move(outputs), std::move(failure));
    });
  });
}

void Session::tie(std::string_view output, std::string_view input) {
  state_->call([&] { state_->tie(output, input, nullptr); });
}

void Session::tie(std::string_view output, std::string_view input, const TensorView& initial) {
  state_->call([&] { state_->tie(output, input, &initial); });
}

Tensors Session::state() const {
  return state_->call([&] { return state_->state(); });
}

void Session::restore(const Tensors& state) {
  state_->call([&] { state_->restore(state); });
}

void Session::reset() {
  state_->call([&] { state_->reset(); });
}

void Session::observe(std::function<void(const WorkloadEvent&)> observer) {
  state_->call([&] { state_->observer = std::move(observer); });
}

}  // namespace dunnock
