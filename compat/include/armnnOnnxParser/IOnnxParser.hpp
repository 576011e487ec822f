#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/Tensor.hpp"

namespace armnn {
namespace detail {
class Parser;
}
}  // namespace armnn

namespace armnnOnnxParser {

using BindingPointInfo = armnn::BindingPointInfo;

class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;

/// An input with dynamic dimensions needs an entry in `shapes`.
class IOnnxParser {
 public:
  using Shapes = std::map<std::string, armnn::TensorShape>;

  static IOnnxParser* CreateRaw();
  static IOnnxParserPtr Create();
  static void Destroy(IOnnxParser* parser);

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes = {});
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes,
                                             const Shapes& shapes = {});

  /// Both throw. They are here for programs that choose the form by a file's name.
  armnn::INetworkPtr CreateNetworkFromTextFile(const char* path, const Shapes& shapes = {});
  armnn::INetworkPtr CreateNetworkFromString(const std::string& text, const Shapes& shapes = {});

  BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const;
  BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const;

 private:
  IOnnxParser();
  ~IOnnxParser();

  std::unique_ptr<armnn::detail::Parser> parser_;
};

}  // namespace armnnOnnxParser
