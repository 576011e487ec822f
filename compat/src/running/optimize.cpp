#include "dunnock/inspect.hpp"
#include "dunnock/report.hpp"
#include "layers/import.hpp"
#include "layers/ports.hpp"
#include "running/device.hpp"
#include "running/optimized.hpp"
#include "running/timings.hpp"

namespace armnn {
namespace detail {
namespace {

/// Gives each output whatever the program left for the importer to infer.
void describe_outputs(Graph& graph, const dunnock::Network& network) {
  std::vector<dunnock::Port> ports;
  std::size_t index = 0;
  for (const Layer* layer : graph.ports(LayerType::Output)) {
    OutputSlot& slot = *layer->inputs[0].source;
    if (!slot.is_set || !is_specified(slot.info.GetShape())) {
      if (ports.empty()) ports = sized_outputs(network);
      const TensorInfo inferred = info_of(ports[index], false);
      if (!slot.is_set) slot.SetTensorInfo(inferred);
      slot.info.SetShape(inferred.GetShape());
    }
    ++index;
  }
}

Names idle_options(const Graph& graph, const OptimizerOptions& options) {
  Names warnings;
  if (options.m_ReduceFp32ToBf16)
    warnings.emplace_back("ReduceFp32ToBf16 has no effect in Dunnock");
  if (options.m_Debug || options.m_DebugToFile) {
    warnings.emplace_back("Debug has no effect in Dunnock; 'dunnock compare --dump' saves tensors");
  }
  for (const Layer& layer : graph.layers()) {
    if (!layer.hint) continue;
    warnings.push_back(layer.title() + " asks for " + layer.hint.value().Get() +
                       ", but is placed by the list of back ends, like the others");
  }
  return warnings;
}

std::unique_ptr<Optimized> optimize(const Graph& given, const Names& preferences,
                                    const Device& device, const OptimizerOptions& options,
                                    Names& warnings) {
  if (options.m_ReduceFp32ToFp16 && options.m_ReduceFp32ToBf16) {
    throw InvalidArgumentException(
        "a network can be reduced to Float16 or to BFloat16, but not to both");
  }
  auto graph = std::make_unique<Graph>(given);
  graph->take(options.m_ModelOptions);
  graph->infers_shapes |= options.m_shapeInferenceMethod == ShapeInferenceMethod::InferAndValidate;
  graph->allows_expanded_dimensions |= options.m_AllowExpandedDims;
  const dunnock::Network network = graph->parsed ? *graph->parsed : import_layers(*graph);

  dunnock::Options native = device.options();
  const BackendChoice choice = choose_backends(preferences, native.plugin_folders);
  if (choice.backends.empty()) {
    throw InvalidArgumentException(
        "none of the preferred back ends [" + listed(choice.unavailable) +
        "] is among those here: " + listed(available_backends(native.plugin_folders)));
  }
  native.backends = choice.backends;
  native.fp16 = options.m_ReduceFp32ToFp16;
  warnings = idle_options(*graph, options);
  detail::apply(options.m_ModelOptions, native, warnings);
  try {
    native.context = device.context(native.threads, choice.backends[0]);
    const dunnock::Model model(network, native);
    for (const std::string& warning : backend_warnings(choice, model)) warnings.push_back(warning);
    if (!graph->parsed) describe_outputs(*graph, network);
    auto profiler =
        std::make_shared<IProfiler>(std::make_unique<Timings>(*graph, choice.backends[0]));
    profiler->EnableProfiling(options.m_ProfilingEnabled);
    auto prepared =
        std::make_shared<Prepared>(Prepared{model, Bindings(*graph), profiler, !graph->parsed});
    return std::make_unique<Optimized>(Optimized{prepared, std::move(graph)});
  } catch (const dunnock::Error& error) {
    throw InvalidArgumentException(error.what());
  }
}

}  // namespace
}  // namespace detail

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptions& options,
                              Optional<std::vector<std::string>&> messages) {
  try {
    const auto* ours = dynamic_cast<const detail::Device*>(&device);
    if (ours == nullptr) throw InvalidArgumentException("the device must be an IRuntime's");
    detail::Names warnings;
    auto optimized = detail::optimize(network.graph(), {preferences.begin(), preferences.end()},
                                      *ours, options, warnings);
    for (const std::string& warning : warnings) {
      ARMNN_LOG(warning) << warning;
      if (messages) messages.value().push_back("WARNING: " + warning);
    }
    return {new IOptimizedNetwork(std::move(optimized)), &IOptimizedNetwork::Destroy};
  } catch (const Exception& error) {
    ARMNN_LOG(error) << error.what();
    if (messages) messages.value().push_back(std::string("ERROR: ") + error.what());
    throw;
  }
}

IOptimizedNetwork::IOptimizedNetwork(std::unique_ptr<detail::Optimized> optimized)
    : optimized_(std::move(optimized)) {}
IOptimizedNetwork::~IOptimizedNetwork() = default;
void IOptimizedNetwork::Destroy(IOptimizedNetwork* network) { delete network; }

std::size_t IOptimizedNetwork::GetNumInputs() const {
  return optimized_->prepared->model.inputs().size();
}
std::size_t IOptimizedNetwork::GetNumOutputs() const {
  return optimized_->prepared->model.outputs().size();
}
arm::pipe::ProfilingGuid IOptimizedNetwork::GetGuid() const { return optimized_->guid; }
const std::shared_ptr<IProfiler>& IOptimizedNetwork::GetProfiler() const {
  return optimized_->prepared->profiler;
}

void IOptimizedNetwork::ExecuteStrategy(IStrategy& strategy) const {
  for (const detail::Layer* layer : optimized_->graph->in_order()) layer->ExecuteStrategy(strategy);
}

Status IOptimizedNetwork::PrintGraph() const {
  for (const dunnock::NodeInfo& node : optimized_->prepared->model.nodes()) {
    ARMNN_LOG(info) << node.name << ':' << node.op << ':' << detail::backend_name(node.backend);
  }
  return Status::Success;
}

Status IOptimizedNetwork::SerializeToDot(std::ostream& stream) const {
  stream << dunnock::to_dot(dunnock::inspect(optimized_->prepared->model));
  return stream ? Status::Success : Status::Failure;
}

}  // namespace armnn
