#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "armnn/IWorkingMemHandle.hpp"
#include "running/optimized.hpp"

namespace armnn::detail {

/// One of the caller's tensors, checked against its port.
struct Buffer {
  dunnock::DataType type{};
  dunnock::Shape shape{};
  std::span<std::byte> bytes{};
  /// As the caller described it. It is checked again only when these change, or its memory does.
  std::optional<DataType> given_type{};
  TensorShape given_shape{};
};

template <typename Memory>
bool is_aligned(const BaseTensor<Memory>& tensor) {
  return reinterpret_cast<std::uintptr_t>(tensor.GetMemoryArea()) %
             GetDataTypeSize(tensor.GetDataType()) ==
         0;
}

/// A session that takes Arm NN's tensors. Runs from several threads take turns.
class Runner final : public IWorkingMemHandle {
 public:
  Runner(NetworkId id, std::shared_ptr<const Prepared> network);

  NetworkId GetNetworkId() const override { return id_; }
  void Allocate() override;
  void Free() override;
  bool IsAllocated() override;

  /// Throws InvalidArgumentException for tensors that don't suit the network. `exports` is whether
  /// the program asked for outputs to be written in place, and so whether the profile says so.
  Status run(const InputTensors& inputs, const OutputTensors& outputs, bool exports);

 private:
  dunnock::Session& session();
  /// Sets a buffer for each port on one side, from the first of `tensors` that has its id.
  template <typename Tensors>
  void bind(LayerType side, const Tensors& tensors);
  void run_on_buffers(Timings* timings, bool exports);
  std::string step(const char* kind, std::size_t buffer) const;

  NetworkId id_;
  std::shared_ptr<const Prepared> network_;
  std::mutex mutex_;
  std::optional<dunnock::Session> session_;
  bool is_observed_ = false;
  // These are kept between runs so that a run allocates nothing. The inputs' buffers come first.
  std::vector<Buffer> buffers_;
  std::vector<dunnock::Input> inputs_;
  std::vector<dunnock::Output> outputs_;
  /// Whether those two view the buffers as they now are, with no copies between.
  bool has_views_ = false;
};

}  // namespace armnn::detail
