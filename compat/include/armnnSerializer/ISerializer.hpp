#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <vector>

#include "armnn/INetwork.hpp"

namespace armnnSerializer {

class ISerializer;
using ISerializerPtr = std::unique_ptr<ISerializer, void (*)(ISerializer*)>;

/// Writes .armnn files.
class ISerializer {
 public:
  static ISerializer* CreateRaw();
  static ISerializerPtr Create();
  static void Destroy(ISerializer* serializer);

  /// Takes a network of layers, from INetwork::Create or the deserializer. For a parser's it throws
  /// InvalidArgumentException.
  void Serialize(const armnn::INetwork& network);
  /// Writes the last network. It is false if there is none, or if the stream fails.
  bool SaveSerializedToStream(std::ostream& stream);

 private:
  ISerializer();
  ~ISerializer();

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace armnnSerializer
