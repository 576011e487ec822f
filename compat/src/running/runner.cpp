#include "running/runner.hpp"

#include <algorithm>
#include <chrono>
#include <string>

#include "dunnock/error.hpp"
#include "layers/ports.hpp"
#include "running/timings.hpp"

namespace armnn::detail {
namespace {

using Clock = std::chrono::steady_clock;

bool overlap(const Buffer& a, const Buffer& b) {
  return std::less<>()(a.bytes.data(), b.bytes.data() + b.bytes.size()) &&
         std::less<>()(b.bytes.data(), a.bytes.data() + a.bytes.size());
}

/// As in Arm NN, only the type and the count of elements must match a static port.
Buffer buffer_for(const dunnock::Port& port, const TensorInfo& info, const void* memory) {
  const dunnock::TensorInfo found{native_type(info.GetDataType()), native_shape(info.GetShape())};
  const dunnock::Shape& shape = port.info.shape.is_static() ? port.info.shape : found.shape;
  if (found.type != port.info.type || !found.shape.is_static() ||
      std::int64_t{info.GetNumElements()} != shape.element_count()) {
    throw InvalidArgumentException("the tensor for \"" + port.name + "\" must be " +
                                   dunnock::to_string(port.info) + " with all its sizes, but is " +
                                   dunnock::to_string(found));
  }
  const auto size = std::size_t{info.GetNumElements()} * GetDataTypeSize(info.GetDataType());
  if (memory == nullptr && size > 0) {
    throw InvalidArgumentException("the tensor for \"" + port.name + "\" has no memory");
  }
  return {found.type,
          shape,
          {static_cast<std::byte*>(const_cast<void*>(memory)), size},
          info.GetDataType(),
          info.GetShape()};
}

}  // namespace

template <typename Tensors>
void Runner::bind(LayerType side, const Tensors& tensors) {
  const bool are_inputs = side == LayerType::Input;
  const std::vector<BindingPointInfo>& points = network_->bindings.points(side);
  const std::size_t first = are_inputs ? 0 : buffers_.size() - points.size();
  for (std::size_t index = 0; index < points.size(); ++index) {
    const auto port = [&]() -> const dunnock::Port& {
      return (are_inputs ? network_->model.inputs() : network_->model.outputs())[index];
    };
    const LayerBindingId id = points[index].first;
    const auto found = std::ranges::find(tensors, id, &Tensors::value_type::first);
    if (found == tensors.end()) {
      throw InvalidArgumentException(std::string("no tensor is given for ") +
                                     (are_inputs ? "input" : "output") + " \"" + port().name +
                                     "\", whose binding id is " + std::to_string(id));
    }
    const auto& tensor = found->second;
    Buffer& buffer = buffers_[first + index];
    if (buffer.given_type == tensor.GetDataType() &&
        buffer.bytes.data() == tensor.GetMemoryArea() && buffer.given_shape == tensor.GetShape()) {
      continue;
    }
    has_views_ = false;
    buffer = buffer_for(port(), tensor.GetInfo(), tensor.GetMemoryArea());
  }
}

Runner::Runner(NetworkId id, std::shared_ptr<const Prepared> network)
    : id_(id),
      network_(std::move(network)),
      buffers_(network_->model.inputs().size() + network_->model.outputs().size()) {}

void Runner::Allocate() {
  const std::lock_guard lock(mutex_);
  session();
}

void Runner::Free() {
  const std::lock_guard lock(mutex_);
  session_.reset();
  is_observed_ = false;
}

bool Runner::IsAllocated() {
  const std::lock_guard lock(mutex_);
  return session_.has_value();
}

dunnock::Session& Runner::session() {
  if (!session_) session_ = network_->model.session();
  return *session_;
}

Status Runner::run(const InputTensors& inputs, const OutputTensors& outputs, bool exports) {
  const std::lock_guard lock(mutex_);
  const Prepared& network = *network_;
  try {
    bind(LayerType::Input, inputs);
    bind(LayerType::Output, outputs);
    if (!network.profiler->IsProfilingEnabled()) {
      if (std::exchange(is_observed_, false)) session().observe({});
      if (has_views_) {
        session().run_into(inputs_, outputs_);
      } else {
        run_on_buffers(nullptr, exports);
      }
      return Status::Success;
    }
    Timings& timings = network.profiler->timings();
    session().observe([&timings](const dunnock::WorkloadEvent& event) { timings.add(event); });
    is_observed_ = true;
    const Clock::time_point start = Clock::now();
    run_on_buffers(&timings, exports);
    timings.add_run(Clock::now() - start);
    return Status::Success;
  } catch (const dunnock::Error& error) {
    if (error.kind() == dunnock::ErrorKind::InvalidInput)
      throw InvalidArgumentException(error.what());
    ARMNN_LOG(error) << error.what();
    return Status::Failure;
  }
}

std::string Runner::step(const char* kind, std::size_t buffer) const {
  const std::vector<dunnock::Port>& inputs = network_->model.inputs();
  return kind + (buffer < inputs.size()
                     ? "_input_" + inputs[buffer].name
                     : "_output_" + network_->model.outputs()[buffer - inputs.size()].name);
}

/// Arm NN copies every tensor, so its programs may pass memory that is unaligned, or both an input
/// and an output. Only such buffers are copied here. The profile tells which by Arm NN's two words.
void Runner::run_on_buffers(Timings* timings, bool exports) {
  const auto copy = [&](std::size_t index, std::span<const std::byte> from,
                        std::span<std::byte> to) {
    const Clock::time_point start = Clock::now();
    std::ranges::copy(from, to.begin());
    if (timings != nullptr) timings->add_step(step("CopyMemGeneric", index), Clock::now() - start);
  };
  const std::size_t input_count = network_->model.inputs().size();
  std::vector<std::pair<std::size_t, dunnock::Tensor>> spares;
  has_views_ = false;
  inputs_.clear();
  outputs_.clear();
  for (std::size_t index = 0; index < buffers_.size(); ++index) {
    const Buffer& buffer = buffers_[index];
    const bool is_input = index < input_count;
    const auto clashes = [&](const Buffer& other) {
      return &other != &buffer && overlap(other, buffer);
    };
    std::span<std::byte> bytes = buffer.bytes;
    if (reinterpret_cast<std::uintptr_t>(bytes.data()) % dunnock::size_of(buffer.type) != 0 ||
        (!is_input && std::ranges::any_of(buffers_, clashes))) {
      bytes = spares.emplace_back(index, dunnock::Tensor(buffer.type, buffer.shape))
                  .second.mutable_bytes();
      if (is_input) copy(index, buffer.bytes, bytes);
    } else if (!is_input && exports && timings != nullptr) {
      timings->add_step(step("SyncMemGeneric", index), {});
    }
    const dunnock::MutableTensorView view(buffer.type, buffer.shape, bytes);
    if (is_input) {
      inputs_.emplace_back(view);
    } else {
      outputs_.emplace_back(view);
    }
  }
  has_views_ = spares.empty();
  session().run_into(inputs_, outputs_);
  for (const auto& [index, spare] : spares) {
    if (index >= input_count) copy(index, spare.bytes(), buffers_[index].bytes);
  }
}

}  // namespace armnn::detail
