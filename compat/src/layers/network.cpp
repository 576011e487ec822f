// INetwork, less FromDunnock, which is with the parsers.

#include "armnn/INetwork.hpp"
#include "layers/graph.hpp"

namespace armnn {

INetwork::INetwork() : graph_(std::make_unique<detail::Graph>()) {}
INetwork::~INetwork() = default;

INetwork* INetwork::CreateRaw(const NetworkOptions& options) { return Create(options).release(); }

INetworkPtr INetwork::Create(const NetworkOptions& options) {
  INetworkPtr network(new INetwork, &Destroy);
  network->graph().take(options);
  return network;
}

void INetwork::Destroy(INetwork* network) { delete network; }

Status INetwork::PrintGraph() const {
  for (const detail::Layer* layer : graph_->in_order()) ARMNN_LOG(info) << layer->title();
  return Status::Success;
}

void INetwork::ExecuteStrategy(IStrategy& strategy) const {
  for (const detail::Layer* layer : graph_->in_order()) layer->ExecuteStrategy(strategy);
}

IConnectableLayer* INetwork::AddInputLayer(LayerBindingId id, const char* name) {
  return &graph_->add_port(LayerType::Input, id, name == nullptr ? "" : name);
}

IConnectableLayer* INetwork::AddOutputLayer(LayerBindingId id, const char* name) {
  return &graph_->add_port(LayerType::Output, id, name == nullptr ? "" : name);
}

IConnectableLayer* INetwork::add(LayerType type, const BaseDescriptor& descriptor, const char* name,
                                 const std::vector<const ConstTensor*>& constants) {
  detail::Constants copies(constants.size());
  for (std::size_t index = 0; index < constants.size(); ++index) {
    // A tensor without memory counts as absent, unless it has no elements either.
    const ConstTensor* tensor = constants[index];
    if (tensor == nullptr || (tensor->GetMemoryArea() == nullptr && tensor->GetNumElements() > 0))
      continue;
    copies[index] = detail::make_constant(tensor->GetInfo(), tensor->GetMemoryArea());
  }
  return &graph_->add(type, descriptor, name == nullptr ? "" : name, std::move(copies));
}

}  // namespace armnn
