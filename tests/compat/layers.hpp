#pragma once

// Networks of Arm NN's layers, for the tests to check, run and save.

#include <gtest/gtest.h>

#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <numeric>

namespace armnn::layer_tests {

using Floats = std::vector<float>;

inline TensorInfo floats(const TensorShape& shape) { return {shape, DataType::Float32}; }

/// 0, 1, 2 and so on.
inline Floats counting(std::size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

inline void connect(IConnectableLayer* from, IConnectableLayer* to, const TensorInfo& info,
                    unsigned int from_slot = 0, unsigned int to_slot = 0) {
  from->GetOutputSlot(from_slot).Connect(to->GetInputSlot(to_slot));
  from->GetOutputSlot(from_slot).SetTensorInfo(info);
}

/// Gives each of the layer's slots an Input or an Output layer, whose binding id is its index.
inline void surround(INetwork& network, IConnectableLayer* layer,
                     const std::vector<TensorInfo>& inputs,
                     const std::vector<TensorInfo>& outputs) {
  for (int slot = 0; slot < std::ssize(inputs); ++slot) {
    connect(network.AddInputLayer(slot), layer, inputs[slot], 0, slot);
  }
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    connect(layer, network.AddOutputLayer(slot), outputs[slot], slot);
  }
}

inline std::vector<std::uint8_t> serialized(const INetwork& network) {
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(network);
  std::ostringstream stream;
  EXPECT_TRUE(serializer->SaveSerializedToStream(stream));
  const std::string bytes = stream.str();
  return {bytes.begin(), bytes.end()};
}

inline INetworkPtr deserialized(const std::vector<std::uint8_t>& bytes) {
  return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(bytes);
}

/// What a strategy is shown.
struct Visits : IStrategy {
  struct Visit {
    const IConnectableLayer* layer;
    std::vector<ConstTensor> constants;
    std::string name;
    LayerBindingId id;
  };

  template <typename Network>
  explicit Visits(const Network& network) {
    network.ExecuteStrategy(*this);
  }

  void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor&,
                       const std::vector<ConstTensor>& constants, const char* name,
                       LayerBindingId id) final {
    all.push_back({layer, constants, name, id});
  }

  const Visit& of(LayerType type) const {
    return all.at(
        std::ranges::find(all, type, [](const Visit& visit) { return visit.layer->GetType(); }) -
        all.begin());
  }

  std::vector<Visit> all;
};

/// The message of the exception that `action` must throw.
template <typename Thrown>
std::string thrown(const std::function<void()>& action) {
  try {
    action();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace armnn::layer_tests

#define EXPECT_MENTIONS(text, words) EXPECT_PRED_FORMAT2(::testing::IsSubstring, words, text)
