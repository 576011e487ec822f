#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "armnn/IDeviceSpec.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/Logging.hpp"
#include "armnn/OptimizerOptions.hpp"
#include "armnn/Optional.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"
#include "armnn/detail/ports.hpp"
#include "dunnock/dunnock.hpp"
#include "dunnock/report.hpp"

namespace armnn {

class INetwork;
class IOptimizedNetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;
using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;

class INetwork {
 public:
  /// Not in Arm NN: the way in for a network from dunnock::Builder. Binding ids count its inputs,
  /// and its outputs, from 0.
  static INetworkPtr FromDunnock(dunnock::Network network) {
    return {new INetwork(std::move(network)), &Destroy};
  }
  static void Destroy(INetwork* network) { delete network; }

  template <bool kCanBuild = false>
  static INetwork* CreateRaw(const NetworkOptions& = {}) {
    static_assert(kCanBuild,
                  "Build networks with dunnock::Builder, in <dunnock/builder.hpp>, and pass the "
                  "result to armnn::INetwork::FromDunnock. See docs/armnn.md.");
    return nullptr;
  }
  template <bool kCanBuild = false>
  static INetworkPtr Create(const NetworkOptions& options = {}) {
    return {CreateRaw<kCanBuild>(options), &Destroy};
  }

  const dunnock::Network& network() const { return network_; }
  const std::vector<dunnock::Port>& outputs() const { return outputs_; }

 private:
  explicit INetwork(dunnock::Network network)
      : network_(std::move(network)), outputs_(detail::sized_outputs(network_)) {}

  dunnock::Network network_;
  std::vector<dunnock::Port> outputs_;
};

class IOptimizedNetwork {
 public:
  IOptimizedNetwork(dunnock::Model model, std::vector<dunnock::Port> outputs, bool profiling)
      : model_(std::move(model)), outputs_(std::move(outputs)) {
    profiler_->EnableProfiling(profiling);
  }
  static void Destroy(IOptimizedNetwork* network) { delete network; }

  std::size_t GetNumInputs() const { return model_.inputs().size(); }
  std::size_t GetNumOutputs() const { return model_.outputs().size(); }
  const std::shared_ptr<IProfiler>& GetProfiler() const { return profiler_; }

  /// Logs each node and its back end.
  Status PrintGraph() const {
    for (const dunnock::NodeInfo& node : model_.nodes()) {
      ARMNN_LOG(info) << node.name << ':' << node.op << ':' << detail::backend_name(node.backend);
    }
    return Status::Success;
  }

  Status SerializeToDot(std::ostream& stream) const {
    return stream << dunnock::to_dot(dunnock::inspect(model_)) ? Status::Success : Status::Failure;
  }

  const dunnock::Model& model() const { return model_; }
  const std::vector<dunnock::Port>& outputs() const { return outputs_; }

 private:
  dunnock::Model model_;
  std::vector<dunnock::Port> outputs_;
  std::shared_ptr<IProfiler> profiler_ = std::make_shared<IProfiler>();
};

/// Prepares the network for the back ends. Warnings, and the reason for a failure, go to the log
/// and to `messages`. As in 24.05, a failure throws InvalidArgumentException.
inline IOptimizedNetworkPtr Optimize(
    const INetwork& network, const std::vector<BackendId>& preferences, const IDeviceSpec& device,
    const OptimizerOptions& options = {},
    Optional<std::vector<std::string>&> messages = EmptyOptional()) {
  const auto failure = [&](const std::string& reason) {
    ARMNN_LOG(error) << reason;
    if (messages) messages.value().push_back("ERROR: " + reason);
    return InvalidArgumentException(reason);
  };
  if (options.m_ReduceFp32ToFp16 && options.m_ReduceFp32ToBf16) {
    throw failure("a network can be reduced to Float16 or to BFloat16, but not to both");
  }

  dunnock::Options native = device.options();
  const detail::BackendChoice choice =
      detail::choose_backends({preferences.begin(), preferences.end()}, native.plugin_folders);
  if (choice.backends.empty()) {
    throw failure("none of the preferred back ends [" + detail::listed(choice.unavailable) +
                  "] is among those here: " +
                  detail::listed(detail::available_backends(native.plugin_folders)));
  }
  native.backends = choice.backends;
  native.fp16 = options.m_ReduceFp32ToFp16;
  detail::Names warnings;
  detail::apply(options.m_ModelOptions, native, warnings);
  if (options.m_ReduceFp32ToBf16)
    warnings.emplace_back("ReduceFp32ToBf16 has no effect in Dunnock");
  if (options.m_Debug || options.m_DebugToFile) {
    warnings.emplace_back("Debug has no effect in Dunnock; 'dunnock compare --dump' saves tensors");
  }

  try {
    native.context = device.context(native.threads);
    const dunnock::Model model(network.network(), native);
    for (const detail::Names& list : {warnings, detail::backend_warnings(choice, model)}) {
      for (const std::string& warning : list) {
        ARMNN_LOG(warning) << warning;
        if (messages) messages.value().push_back("WARNING: " + warning);
      }
    }
    return {new IOptimizedNetwork(model, network.outputs(), options.m_ProfilingEnabled),
            &IOptimizedNetwork::Destroy};
  } catch (const dunnock::Error& error) {
    throw failure(error.what());
  }
}

}  // namespace armnn
