#pragma once

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "armnn/BackendOptions.hpp"
#include "armnn/IAsyncExecutionCallback.hpp"
#include "armnn/INetwork.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/Types.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/backends/ICustomAllocator.hpp"

namespace armnn {

class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

struct INetworkProperties {
  /// With the flag that working-memory handles need.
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
  INetworkProperties(MemorySource input_source, MemorySource output_source, bool profiling = false,
                     ProfilingDetailsMethod details = ProfilingDetailsMethod::Undefined,
                     bool external_memory_management = false)
      : INetworkProperties(false, input_source, output_source, profiling, details,
                           external_memory_management) {}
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
      std::uint32_t m_CapturePeriod = LOWEST_CAPTURE_PERIOD;
      std::string m_FileFormat = "binary";
    };

    /// The profiler always covers the GPU's workloads.
    bool m_EnableGpuProfiling = false;
    /// A folder of Dunnock's plug-ins.
    std::string m_DynamicBackendsPath{};
    /// There is no protected memory, so Create throws for this.
    bool m_ProtectedMode = false;
    /// A network takes its memory from the allocator of its first back end.
    std::map<BackendId, std::shared_ptr<ICustomAllocator>> m_CustomAllocatorMap{};
    ExternalProfilingOptions m_ProfilingOptions{};
    std::vector<BackendOptions> m_BackendOptions{};
  };

  static IRuntime* CreateRaw(const CreationOptions& options);
  static IRuntimePtr Create(const CreationOptions& options);
  static void Destroy(IRuntime* runtime);

  const IDeviceSpec& GetDeviceSpec() const;

  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network);
  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& reason,
                     const INetworkProperties& properties = {});
  /// Fails if there is no such network. Runs that have started will finish.
  Status UnloadNetwork(NetworkId id);

  TensorInfo GetInputTensorInfo(NetworkId id, LayerBindingId binding) const;
  TensorInfo GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const;

  /// Runs the network, and returns when the outputs are written. It fails for a network that was
  /// loaded with m_AsyncEnabled.
  Status EnqueueWorkload(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs = {},
                         const std::vector<ImportedOutputId>& imported_outputs = {});

  /// Null unless the network was loaded with m_AsyncEnabled.
  std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId id);
  /// As EnqueueWorkload. Runs with different handles go on at the same time.
  Status Execute(IWorkingMemHandle& handle, const InputTensors& inputs,
                 const OutputTensors& outputs,
                 const std::vector<ImportedInputId>& imported_inputs = {},
                 const std::vector<ImportedOutputId>& imported_outputs = {});

  /// These remember tensors, which later runs name by the ids that they give.
  std::vector<ImportedInputId> ImportInputs(NetworkId id, const InputTensors& inputs,
                                            MemorySource source = MemorySource::Undefined);
  std::vector<ImportedOutputId> ImportOutputs(NetworkId id, const OutputTensors& outputs,
                                              MemorySource source = MemorySource::Undefined);
  void ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& ids);
  void ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& ids);

  /// Null if there is no such network.
  std::shared_ptr<IProfiler> GetProfiler(NetworkId id) const;

 private:
  explicit IRuntime(const CreationOptions& options);
  ~IRuntime();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace armnn
