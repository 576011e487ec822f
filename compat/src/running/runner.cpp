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
  return {found.type, shape, {static_cast<std::byte*>(const_cast<void*>(memory)), size}};
}

/// Adds a buffer for each port, from the first of `tensors` that has its id.
template <typename Tensors>
void add_buffers(const std::vector<dunnock::Port>& ports,
                 const std::vector<BindingPointInfo>& points, const Tensors& tensors,
                 const char* kind, std::vector<Buffer>& buffers) {
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const LayerBindingId id = points[index].first;
    const auto found = std::ranges::find(tensors, id, &Tensors::value_type::first);
    if (found == tensors.end()) {
      throw InvalidArgumentException(std::string("no tensor is given for ") + kind + " \"" +
                                     ports[index].name + "\", whose binding id is " +
                                     std::to_string(id));
    }
    buffers.push_back(
        buffer_for(ports[index], found->second.GetInfo(), found->second.GetMemoryArea()));
  }
}

}  // namespace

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
    buffers_.clear();
    add_buffers(network.model.inputs(), network.bindings.points(LayerType::Input), inputs, "input",
                buffers_);
    add_buffers(network.model.outputs(), network.bindings.points(LayerType::Output), outputs,
                "output", buffers_);
    if (!network.profiler->IsProfilingEnabled()) {
      if (std::exchange(is_observed_, false)) session().observe({});
      run_on_buffers(nullptr, exports);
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
  session().run_into(inputs_, outputs_);
  for (const auto& [index, spare] : spares) {
    if (index >= input_count) copy(index, spare.bytes(), buffers_[index].bytes);
  }
}

}  // namespace armnn::detail
