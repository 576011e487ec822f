#pragma once

#include <vector>

#include "armnn/IConnectableLayer.hpp"

namespace armnn {

/// Visits a network's layers: its inputs, then the others after those that they read, then its
/// outputs.
class IStrategy {
 public:
  /// `constants` are those that the layer itself holds, and `id` is an input's or an output's.
  virtual void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                               const std::vector<ConstTensor>& constants, const char* name,
                               LayerBindingId id = 0) = 0;
  /// As in Arm NN, this is for the program to call.
  virtual void FinishStrategy() {}

 protected:
  virtual ~IStrategy() = default;
};

}  // namespace armnn
