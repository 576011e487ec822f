#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"

namespace armnnDeserializer {

struct BindingPointInfo {
  armnn::LayerBindingId m_BindingId;
  armnn::TensorInfo m_TensorInfo;
};

class IDeserializer;
using IDeserializerPtr = std::unique_ptr<IDeserializer, void (*)(IDeserializer*)>;

/// Reads .armnn files into layers, which Optimize then checks. A damaged file, and a name that no
/// binding has, throw ParseException.
class IDeserializer {
 public:
  static IDeserializer* CreateRaw();
  static IDeserializerPtr Create();
  static void Destroy(IDeserializer* deserializer);

  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes);
  armnn::INetworkPtr CreateNetworkFromBinary(std::istream& stream);

  /// For the last network, by the layer's name. As in Arm NN, the number means nothing.
  BindingPointInfo GetNetworkInputBindingInfo(unsigned int, const std::string& name) const;
  BindingPointInfo GetNetworkOutputBindingInfo(unsigned int, const std::string& name) const;

 private:
  IDeserializer();
  ~IDeserializer();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace armnnDeserializer
