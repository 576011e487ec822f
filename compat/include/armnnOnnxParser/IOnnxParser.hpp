#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/detail/parser.hpp"

namespace armnnOnnxParser {

using BindingPointInfo = armnn::BindingPointInfo;

class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;

/// An input with dynamic dimensions needs an entry in `shapes`.
class IOnnxParser {
 public:
  using Shapes = std::map<std::string, armnn::TensorShape>;

  static IOnnxParser* CreateRaw() { return new IOnnxParser; }
  static IOnnxParserPtr Create() { return {CreateRaw(), &Destroy}; }
  static void Destroy(IOnnxParser* parser) { delete parser; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes = {}) {
    return parser_.parse(path, shapes);
  }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes,
                                             const Shapes& shapes = {}) {
    return parser_.parse(bytes, shapes);
  }

  /// Both throw. They are here for programs that choose the form by a file's name.
  armnn::INetworkPtr CreateNetworkFromTextFile(const char* /*path*/, const Shapes& = {}) {
    return CreateNetworkFromString({});
  }
  armnn::INetworkPtr CreateNetworkFromString(const std::string& /*text*/, const Shapes& = {}) {
    throw armnn::ParseException("Dunnock doesn't read ONNX's text form; save the model as .onnx");
  }

  BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const {
    return parser_.inputs().find<armnn::InvalidArgumentException>(name);
  }
  BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const {
    return parser_.outputs().find<armnn::InvalidArgumentException>(name);
  }

 private:
  IOnnxParser() = default;

  armnn::detail::Parser parser_;
};

}  // namespace armnnOnnxParser
