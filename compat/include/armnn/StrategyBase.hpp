#pragma once

#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/IStrategy.hpp"

namespace armnn {

struct ThrowingStrategy {
  void Apply(const std::string& message = "") { throw UnimplementedException(message); }
};

struct NoThrowStrategy {
  void Apply(const std::string& /*message*/) {}
};

/// Hands each layer's type to `Fallback`, unless a derived class does otherwise.
template <typename Fallback>
class StrategyBase : public IStrategy {
 public:
  void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& /*descriptor*/,
                       const std::vector<ConstTensor>& /*constants*/, const char* /*name*/,
                       LayerBindingId /*id*/ = 0) override {
    m_DefaultStrategy.Apply(GetLayerTypeAsCString(layer->GetType()));
  }

 protected:
  Fallback m_DefaultStrategy;
};

}  // namespace armnn
