#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "armnn/BackendOptions.hpp"
#include "armnn/INetwork.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/detail/imported.hpp"

namespace armnn {

class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

struct INetworkProperties {
  INetworkProperties(bool async, MemorySource input_source, MemorySource output_source,
                     bool profiling = false,
                     ProfilingDetailsMethod details = ProfilingDetailsMethod::Undefined,
                     bool external_memory_management = false)
      : m_ImportEnabled(input_source != MemorySource::Undefined),
        m_ExportEnabled(output_source != MemorySource::Undefined),
        m_AsyncEnabled(async),
        m_ProfilingEnabled(profiling),
        m_OutputNetworkDetailsMethod(details),
        m_InputSource(input_source),
        m_OutputSource(output_source),
        m_ExternalMemoryManagementEnabled(external_memory_management) {}
  /// As in 20.08.
  // NOLINTNEXTLINE(google-explicit-constructor)
  INetworkProperties(bool import_enabled = false, bool export_enabled = false)
      : INetworkProperties(false, import_enabled ? MemorySource::Malloc : MemorySource::Undefined,
                           export_enabled ? MemorySource::Malloc : MemorySource::Undefined) {}

  bool m_ImportEnabled;
  bool m_ExportEnabled;
  bool m_AsyncEnabled;
  bool m_ProfilingEnabled;
  ProfilingDetailsMethod m_OutputNetworkDetailsMethod;
  MemorySource m_InputSource;
  MemorySource m_OutputSource;
  bool m_ExternalMemoryManagementEnabled;
};

/// Holds loaded networks. Any thread may call any function. Where nothing else is said, an id that
/// no network has throws std::out_of_range, as it does in Arm NN.
class IRuntime {
 public:
  struct CreationOptions {
    /// There is no external profiler, so enabling it only logs a warning.
    struct ExternalProfilingOptions {
      bool m_EnableProfiling = false;
      bool m_TimelineEnabled = false;
      std::string m_OutgoingCaptureFile{};
      std::string m_IncomingCaptureFile{};
      bool m_FileOnly = false;
      std::uint32_t m_CapturePeriod = 10000;
      std::string m_FileFormat = "binary";
    };

    /// The profiler always covers the GPU's workloads.
    bool m_EnableGpuProfiling = false;
    /// A folder of Dunnock's plug-ins.
    std::string m_DynamicBackendsPath{};
    ExternalProfilingOptions m_ProfilingOptions{};
    std::vector<BackendOptions> m_BackendOptions{};
  };

  static IRuntime* CreateRaw(const CreationOptions& options) { return new IRuntime(options); }
  static IRuntimePtr Create(const CreationOptions& options) {
    return {CreateRaw(options), &Destroy};
  }
  static void Destroy(IRuntime* runtime) { delete runtime; }

  const IDeviceSpec& GetDeviceSpec() const { return device_; }

  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network) {
    std::string reason;
    return LoadNetwork(id, std::move(network), reason);
  }
  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& reason,
                     const INetworkProperties& properties = {}) {
    if (!network) return failure(reason = "the network to load is null");
    if (!detail::is_host_memory(properties.m_InputSource) ||
        !detail::is_host_memory(properties.m_OutputSource)) {
      return failure(reason = "tensors must be in MemorySource::Malloc; map the buffers first");
    }
    if (properties.m_ProfilingEnabled) network->GetProfiler()->EnableProfiling(true);
    auto loaded = std::make_shared<Loaded>(*network, properties.m_AsyncEnabled);
    const std::lock_guard lock(mutex_);
    id = next_id_++;
    networks_[id] = std::move(loaded);
    return Status::Success;
  }

  /// Fails if there is no such network. Runs that have started will finish.
  Status UnloadNetwork(NetworkId id) {
    const std::shared_ptr<Loaded> loaded = find(id);
    if (!loaded) return failure(missing(id));
    const std::lock_guard lock(mutex_);
    networks_.erase(id);
    return Status::Success;
  }

  TensorInfo GetInputTensorInfo(NetworkId id, LayerBindingId binding) const {
    return detail::info_of(port(at(id)->network.model().inputs(), binding, "input"), true);
  }
  TensorInfo GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const {
    return detail::info_of(port(at(id)->network.outputs(), binding, "output"), false);
  }

  /// Runs the network, and returns when the outputs are written. It fails for a network that was
  /// loaded with m_AsyncEnabled.
  Status EnqueueWorkload(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs = {},
                         const std::vector<ImportedOutputId>& imported_outputs = {}) {
    const std::shared_ptr<Loaded> loaded = at(id);
    if (loaded->is_async) return failure("a network loaded with m_AsyncEnabled runs by Execute");
    return loaded->run(loaded->runner, inputs, outputs, imported_inputs, imported_outputs);
  }

  /// Null unless the network was loaded with m_AsyncEnabled.
  std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId id) {
    const std::shared_ptr<Loaded> loaded = at(id);
    if (!loaded->is_async) {
      failure("working-memory handles need a network that was loaded with m_AsyncEnabled");
      return nullptr;
    }
    return std::unique_ptr<IWorkingMemHandle>(
        new IWorkingMemHandle(id, loaded->network.model(), loaded->network.GetProfiler()));
  }

  /// As EnqueueWorkload. Runs with different handles go on at the same time.
  Status Execute(IWorkingMemHandle& handle, const InputTensors& inputs,
                 const OutputTensors& outputs,
                 const std::vector<ImportedInputId>& imported_inputs = {},
                 const std::vector<ImportedOutputId>& imported_outputs = {}) {
    return at(handle.GetNetworkId())
        ->run(handle.runner_, inputs, outputs, imported_inputs, imported_outputs);
  }

  std::vector<ImportedInputId> ImportInputs(NetworkId id, const InputTensors& inputs,
                                            MemorySource source = MemorySource::Undefined) {
    const std::shared_ptr<Loaded> loaded = at(id);
    return loaded->inputs.add(inputs, source, loaded->is_async);
  }
  std::vector<ImportedOutputId> ImportOutputs(NetworkId id, const OutputTensors& outputs,
                                              MemorySource source = MemorySource::Undefined) {
    const std::shared_ptr<Loaded> loaded = at(id);
    return loaded->outputs.add(outputs, source, loaded->is_async);
  }
  void ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& ids) {
    at(id)->inputs.remove(ids);
  }
  void ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& ids) {
    at(id)->outputs.remove(ids);
  }

  /// Null if there is no such network.
  std::shared_ptr<IProfiler> GetProfiler(NetworkId id) const {
    const std::shared_ptr<Loaded> loaded = find(id);
    return loaded ? loaded->network.GetProfiler() : nullptr;
  }

 private:
  struct Loaded {
    Loaded(const IOptimizedNetwork& optimized, bool async)
        : network(optimized), is_async(async), runner(network.model(), network.GetProfiler()) {}

    Status run(detail::Runner& with, const InputTensors& given_inputs,
               const OutputTensors& given_outputs, const std::vector<ImportedInputId>& input_ids,
               const std::vector<ImportedOutputId>& output_ids) const {
      if (given_inputs.size() > network.GetNumInputs()) {
        throw InvalidArgumentException(std::to_string(given_inputs.size()) +
                                       " inputs are given, but the network has " +
                                       std::to_string(network.GetNumInputs()));
      }
      if (input_ids.empty() && output_ids.empty()) return with.run(given_inputs, given_outputs);
      return with.run(inputs.join(input_ids, given_inputs),
                      outputs.join(output_ids, given_outputs));
    }

    IOptimizedNetwork network;
    bool is_async;
    detail::Runner runner;
    detail::Imported<InputTensors> inputs;
    detail::Imported<OutputTensors> outputs;
  };

  explicit IRuntime(const CreationOptions& options) : device_(native_options(options)) {}

  static dunnock::Options native_options(const CreationOptions& options) {
    dunnock::Options native;
    if (!options.m_DynamicBackendsPath.empty()) {
      native.plugin_folders.push_back(options.m_DynamicBackendsPath);
    }
    detail::Names warnings;
    detail::apply(options.m_BackendOptions, native, warnings);
    if (options.m_ProfilingOptions.m_EnableProfiling) {
      warnings.emplace_back("there is no external profiling; 'dunnock profile' saves a trace");
    }
    for (const std::string& warning : warnings) ARMNN_LOG(warning) << warning;
    return native;
  }

  static Status failure(const std::string& reason) {
    ARMNN_LOG(error) << reason;
    return Status::Failure;
  }
  static std::string missing(NetworkId id) {
    return "no loaded network has the id " + std::to_string(id);
  }
  static const dunnock::Port& port(const std::vector<dunnock::Port>& ports, LayerBindingId id,
                                   const char* kind) {
    if (id >= 0 && id < std::ssize(ports)) return ports[static_cast<std::size_t>(id)];
    throw InvalidArgumentException(std::string("no ") + kind + " has the binding id " +
                                   std::to_string(id) + "; they count from 0, and there are " +
                                   std::to_string(ports.size()));
  }

  std::shared_ptr<Loaded> find(NetworkId id) const {
    const std::lock_guard lock(mutex_);
    const auto found = networks_.find(id);
    return found == networks_.end() ? nullptr : found->second;
  }
  std::shared_ptr<Loaded> at(NetworkId id) const {
    std::shared_ptr<Loaded> loaded = find(id);
    if (!loaded) throw std::out_of_range(missing(id));
    return loaded;
  }

  IDeviceSpec device_;
  mutable std::mutex mutex_;
  std::map<NetworkId, std::shared_ptr<Loaded>> networks_;
  NetworkId next_id_ = 0;
};

}  // namespace armnn
