#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "armnn/IProfiler.hpp"
#include "armnn/Logging.hpp"
#include "armnn/detail/ports.hpp"
#include "dunnock/dunnock.hpp"

namespace armnn::detail {

/// One of the caller's tensors, checked against its port.
struct Buffer {
  dunnock::DataType type{};
  dunnock::Shape shape{};
  std::span<std::byte> bytes{};

  bool is_aligned() const {
    return reinterpret_cast<std::uintptr_t>(bytes.data()) % dunnock::size_of(type) == 0;
  }
  bool overlaps(const Buffer& other) const {
    return std::less<>()(bytes.data(), other.bytes.data() + other.bytes.size()) &&
           std::less<>()(other.bytes.data(), bytes.data() + bytes.size());
  }
};

/// As in Arm NN, only the type and the count of elements must match a static port.
template <typename Memory>
Buffer buffer_for(const dunnock::Port& port, const BaseTensor<Memory>& tensor) {
  const dunnock::TensorInfo found{facts(tensor.GetDataType()).native,
                                  native_shape(tensor.GetShape())};
  const dunnock::Shape& shape = port.info.shape.is_static() ? port.info.shape : found.shape;
  if (found.type != port.info.type || !found.shape.is_static() ||
      std::int64_t{tensor.GetNumElements()} != shape.element_count()) {
    throw InvalidArgumentException("the tensor for \"" + port.name + "\" must be " +
                                   dunnock::to_string(port.info) + " with all its sizes, but is " +
                                   dunnock::to_string(found));
  }
  const auto size = std::size_t{tensor.GetNumElements()} * dunnock::size_of(found.type);
  const void* memory = tensor.GetMemoryArea();
  if (memory == nullptr && size > 0) {
    throw InvalidArgumentException("the tensor for \"" + port.name + "\" has no memory");
  }
  return {found.type, shape, {static_cast<std::byte*>(const_cast<void*>(memory)), size}};
}

/// Adds a buffer for each port, from the first of `tensors` that has its id.
template <typename Tensors>
void add_buffers(const std::vector<dunnock::Port>& ports, const Tensors& tensors, const char* kind,
                 std::vector<Buffer>& buffers) {
  LayerBindingId id = 0;
  for (const dunnock::Port& port : ports) {
    const auto found = std::find_if(tensors.begin(), tensors.end(),
                                    [&](const auto& tensor) { return tensor.first == id; });
    if (found == tensors.end()) {
      throw InvalidArgumentException(std::string("no tensor is given for ") + kind + " \"" +
                                     port.name + "\", whose binding id is " + std::to_string(id));
    }
    buffers.push_back(buffer_for(port, found->second));
    ++id;
  }
}

/// A session that takes Arm NN's tensors. Runs from several threads take turns.
class Runner {
 public:
  Runner(dunnock::Model model, std::shared_ptr<IProfiler> profiler)
      : model_(std::move(model)), profiler_(std::move(profiler)) {}

  void allocate() {
    const std::lock_guard lock(mutex_);
    session();
  }
  void free() {
    const std::lock_guard lock(mutex_);
    session_.reset();
  }
  bool is_allocated() {
    const std::lock_guard lock(mutex_);
    return session_.has_value();
  }

  /// Throws InvalidArgumentException for tensors that don't suit the network.
  Status run(const InputTensors& inputs, const OutputTensors& outputs) {
    const std::lock_guard lock(mutex_);
    try {
      buffers_.clear();
      add_buffers(model_.inputs(), inputs, "input", buffers_);
      add_buffers(model_.outputs(), outputs, "output", buffers_);
      run_on_buffers();
      return Status::Success;
    } catch (const dunnock::Error& error) {
      if (error.kind() == dunnock::ErrorKind::InvalidInput) {
        throw InvalidArgumentException(error.what());
      }
      ARMNN_LOG(error) << error.what();
      return Status::Failure;
    }
  }

 private:
  dunnock::Session& session() {
    if (!session_) session_ = model_.session();
    return *session_;
  }

  /// Arm NN copies every tensor, so its programs may pass memory that is unaligned, or both an
  /// input and an output. Only such buffers are copied here.
  void run_on_buffers() {
    const std::size_t input_count = model_.inputs().size();
    std::vector<std::pair<std::span<std::byte>, dunnock::Tensor>> copies;
    inputs_.clear();
    outputs_.clear();
    for (const Buffer& buffer : buffers_) {
      const bool is_input = inputs_.size() < input_count;
      const auto clashes = [&](const Buffer& other) {
        return &other != &buffer && other.overlaps(buffer);
      };
      std::span<std::byte> bytes = buffer.bytes;
      if (!buffer.is_aligned() ||
          (!is_input && std::any_of(buffers_.begin(), buffers_.end(), clashes))) {
        const dunnock::Tensor copy(buffer.type, buffer.shape);
        bytes = copy.mutable_bytes();
        if (is_input) std::copy(buffer.bytes.begin(), buffer.bytes.end(), bytes.begin());
        copies.emplace_back(is_input ? std::span<std::byte>() : buffer.bytes, copy);
      }
      const dunnock::MutableTensorView view(buffer.type, buffer.shape, bytes);
      if (is_input) {
        inputs_.emplace_back(view);
      } else {
        outputs_.emplace_back(view);
      }
    }
    run_session();
    for (const auto& [destination, copy] : copies) {
      std::copy_n(copy.bytes().begin(), destination.size(), destination.begin());
    }
  }

  void run_session() {
    if (!profiler_->IsProfilingEnabled()) {
      session().observe({});
      session().run_into(inputs_, outputs_);
      return;
    }
    session().observe([this](const dunnock::WorkloadEvent& event) { profiler_->add(event); });
    const auto start = std::chrono::steady_clock::now();
    session().run_into(inputs_, outputs_);
    profiler_->add_run(std::chrono::steady_clock::now() - start);
  }

  dunnock::Model model_;
  std::shared_ptr<IProfiler> profiler_;
  std::mutex mutex_;
  std::optional<dunnock::Session> session_;
  // These are kept between runs so that a run allocates nothing. The inputs' buffers come first.
  std::vector<Buffer> buffers_;
  std::vector<dunnock::Input> inputs_;
  std::vector<dunnock::Output> outputs_;
};

}  // namespace armnn::detail
