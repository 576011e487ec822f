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

Tensors Session::run(std::span<const Input> inputs) {
  return guarded([&] { return state_->run(inputs); });
}

void Session::run_into(std::span<const Input> inputs, std::span<const Output> outputs) {
  guarded([&] { state_->run_into(inputs, outputs); });
}

void Session::tie(std::string_view output, std::string_view input) {
  guarded([&] { state_->tie(output, input, nullptr); });
}

void Session::tie(std::string_view output, std::string_view input, const TensorView& initial) {
  guarded([&] { state_->tie(output, input, &initial); });
}

Tensors Session::state() const {
  return guarded([&] { return state_->state(); });
}

void Session::restore(const Tensors& state) {
  guarded([&] { state_->restore(state); });
}

void Session::reset() {
  guarded([&] { state_->reset(); });
}

void Session::observe(std::function<void(const WorkloadEvent&)> observer) {
  state_->observer = std::move(observer);
}

}  // namespace dunnock
