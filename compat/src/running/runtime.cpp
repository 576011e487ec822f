#include <stdexcept>

#include "armnn/IRuntime.hpp"
#include "running/device.hpp"
#include "running/imported.hpp"
#include "running/runner.hpp"

namespace armnn {
namespace detail {
namespace {

Status failure(const std::string& reason) {
  ARMNN_LOG(error) << reason;
  return Status::Failure;
}

std::string missing(NetworkId id) { return "no loaded network has the id " + std::to_string(id); }

template <typename Refusal, typename Tensors>
void require_aligned(const Tensors& tensors) {
  for (const auto& [id, tensor] : tensors) {
    if (is_aligned(tensor)) continue;
    throw Refusal("the tensor with the binding id " + std::to_string(id) +
                  " isn't aligned to its elements' size, so it can't be used in place");
  }
}

}  // namespace

struct Loaded {
  Loaded(NetworkId id, const std::shared_ptr<const Prepared>& prepared,
         const INetworkProperties& given)
      : network(prepared), properties(given), runner(id, prepared) {}

  TensorInfo info(LayerType side, LayerBindingId binding) const {
    Names ids;
    for (const auto& [id, described] : network->bindings.points(side)) {
      if (id == binding) return described;
      ids.push_back(std::to_string(id));
    }
    throw InvalidArgumentException(
        std::string("no ") + (side == LayerType::Input ? "input" : "output") +
        " has the binding id " + std::to_string(binding) + "; the ids are " + listed(ids));
  }

  template <typename Tensors>
  std::vector<unsigned int> import(Imported<Tensors>& into, Tensors tensors,
                                   MemorySource source) const {
    // A program passes those that get no id to each run.
    if (network->has_layers && !properties.m_AsyncEnabled) {
      std::erase_if(tensors, [](const auto& tensor) { return !is_aligned(tensor.second); });
    }
    return into.add(tensors, source, properties.m_AsyncEnabled);
  }

  Status run(Runner& with, const InputTensors& given_inputs, const OutputTensors& given_outputs,
             const std::vector<ImportedInputId>& input_ids,
             const std::vector<ImportedOutputId>& output_ids) const {
    const std::size_t count = network->bindings.points(LayerType::Input).size();
    if (given_inputs.size() > count) {
      throw InvalidArgumentException(std::to_string(given_inputs.size()) +
                                     " inputs are given, but the network has " +
                                     std::to_string(count));
    }
    if (network->has_layers) {
      if (properties.m_ImportEnabled) require_aligned<MemoryImportException>(given_inputs);
      if (properties.m_ExportEnabled) require_aligned<MemoryExportException>(given_outputs);
    }
    const bool exports = properties.m_ExportEnabled || !output_ids.empty();
    if (input_ids.empty() && output_ids.empty())
      return with.run(given_inputs, given_outputs, exports);
    return with.run(inputs.join(input_ids, given_inputs), outputs.join(output_ids, given_outputs),
                    exports);
  }

  std::shared_ptr<const Prepared> network;
  INetworkProperties properties;
  Runner runner;
  Imported<InputTensors> inputs;
  Imported<OutputTensors> outputs;
};

}  // namespace detail

struct IRuntime::State {
  explicit State(const CreationOptions& options) : device(options) {}

  std::shared_ptr<detail::Loaded> find(NetworkId id) {
    const std::lock_guard lock(mutex);
    const auto found = networks.find(id);
    return found == networks.end() ? nullptr : found->second;
  }
  std::shared_ptr<detail::Loaded> at(NetworkId id) {
    std::shared_ptr<detail::Loaded> loaded = find(id);
    if (!loaded) throw std::out_of_range(detail::missing(id));
    return loaded;
  }

  detail::Device device;
  std::mutex mutex;
  std::map<NetworkId, std::shared_ptr<detail::Loaded>> networks;
  NetworkId next_id = 0;
};

IRuntime::IRuntime(const CreationOptions& options) : state_(std::make_unique<State>(options)) {}
IRuntime::~IRuntime() = default;
IRuntime* IRuntime::CreateRaw(const CreationOptions& options) { return new IRuntime(options); }
IRuntimePtr IRuntime::Create(const CreationOptions& options) {
  return {CreateRaw(options), &Destroy};
}
void IRuntime::Destroy(IRuntime* runtime) { delete runtime; }

const IDeviceSpec& IRuntime::GetDeviceSpec() const { return state_->device; }

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network) {
  std::string reason;
  return LoadNetwork(id, std::move(network), reason);
}

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& reason,
                             const INetworkProperties& properties) {
  if (!network) return detail::failure(reason = "the network to load is null");
  if (!detail::is_host_memory(properties.m_InputSource) ||
      !detail::is_host_memory(properties.m_OutputSource)) {
    return detail::failure(reason =
                               "tensors must be in MemorySource::Malloc; map the buffers first");
  }
  if (properties.m_ProfilingEnabled) network->GetProfiler()->EnableProfiling(true);
  const std::lock_guard lock(state_->mutex);
  id = state_->next_id++;
  state_->networks[id] =
      std::make_shared<detail::Loaded>(id, network->optimized().prepared, properties);
  return Status::Success;
}

Status IRuntime::UnloadNetwork(NetworkId id) {
  const std::shared_ptr<detail::Loaded> loaded = state_->find(id);
  if (!loaded) return detail::failure(detail::missing(id));
  const std::lock_guard lock(state_->mutex);
  state_->networks.erase(id);
  return Status::Success;
}

TensorInfo IRuntime::GetInputTensorInfo(NetworkId id, LayerBindingId binding) const {
  return state_->at(id)->info(LayerType::Input, binding);
}

TensorInfo IRuntime::GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const {
  return state_->at(id)->info(LayerType::Output, binding);
}

Status IRuntime::EnqueueWorkload(NetworkId id, const InputTensors& inputs,
                                 const OutputTensors& outputs,
                                 const std::vector<ImportedInputId>& imported_inputs,
                                 const std::vector<ImportedOutputId>& imported_outputs) {
  const std::shared_ptr<detail::Loaded> loaded = state_->at(id);
  if (loaded->properties.m_AsyncEnabled) {
    return detail::failure("a network loaded with m_AsyncEnabled runs by Execute");
  }
  return loaded->run(loaded->runner, inputs, outputs, imported_inputs, imported_outputs);
}

std::unique_ptr<IWorkingMemHandle> IRuntime::CreateWorkingMemHandle(NetworkId id) {
  const std::shared_ptr<detail::Loaded> loaded = state_->at(id);
  if (loaded->properties.m_AsyncEnabled)
    return std::make_unique<detail::Runner>(id, loaded->network);
  detail::failure("working-memory handles need a network that was loaded with m_AsyncEnabled");
  return nullptr;
}

Status IRuntime::Execute(IWorkingMemHandle& handle, const InputTensors& inputs,
                         const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs,
                         const std::vector<ImportedOutputId>& imported_outputs) {
  return state_->at(handle.GetNetworkId())
      ->run(dynamic_cast<detail::Runner&>(handle), inputs, outputs, imported_inputs,
            imported_outputs);
}

std::vector<ImportedInputId> IRuntime::ImportInputs(NetworkId id, const InputTensors& inputs,
                                                    MemorySource source) {
  const std::shared_ptr<detail::Loaded> loaded = state_->at(id);
  return loaded->import(loaded->inputs, inputs, source);
}

std::vector<ImportedOutputId> IRuntime::ImportOutputs(NetworkId id, const OutputTensors& outputs,
                                                      MemorySource source) {
  const std::shared_ptr<detail::Loaded> loaded = state_->at(id);
  return loaded->import(loaded->outputs, outputs, source);
}

void IRuntime::ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& ids) {
  state_->at(id)->inputs.remove(ids);
}

void IRuntime::ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& ids) {
  state_->at(id)->outputs.remove(ids);
}

std::shared_ptr<IProfiler> IRuntime::GetProfiler(NetworkId id) const {
  const std::shared_ptr<detail::Loaded> loaded = state_->find(id);
  return loaded ? loaded->network->profiler : nullptr;
}

}  // namespace armnn
