#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/Optional.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/detail/parser.hpp"

namespace armnnTfLiteParser {

using BindingPointInfo = armnn::BindingPointInfo;

class ITfLiteParser;
using ITfLiteParserPtr = std::unique_ptr<ITfLiteParser, void (*)(ITfLiteParser*)>;

/// Reads a model's main subgraph, number 0. A dynamic input takes the shape that the file suggests.
class ITfLiteParser {
 public:
  struct TfLiteParserOptions {
    /// Shapes are always inferred, so this and m_InferAndValidate change nothing.
    bool m_AllowExpandedDims = false;
    bool m_StandInLayerForUnsupported = false;
    bool m_InferAndValidate = false;
  };

  static ITfLiteParser* CreateRaw(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional()) {
    return new ITfLiteParser(options && options.value().m_StandInLayerForUnsupported);
  }
  static ITfLiteParserPtr Create(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional()) {
    return {CreateRaw(options), &Destroy};
  }
  static void Destroy(ITfLiteParser* parser) { delete parser; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path) {
    return parser_.parse(path, {});
  }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes) {
    return parser_.parse(bytes, {});
  }

  std::size_t GetSubgraphCount() const { return 1; }
  std::vector<std::string> GetSubgraphInputTensorNames(std::size_t subgraph) const {
    return parser_of(subgraph).inputs().names();
  }
  std::vector<std::string> GetSubgraphOutputTensorNames(std::size_t subgraph) const {
    return parser_of(subgraph).outputs().names();
  }
  BindingPointInfo GetNetworkInputBindingInfo(std::size_t subgraph, const std::string& name) const {
    return parser_of(subgraph).inputs().find<armnn::ParseException>(name);
  }
  BindingPointInfo GetNetworkOutputBindingInfo(std::size_t subgraph,
                                               const std::string& name) const {
    return parser_of(subgraph).outputs().find<armnn::ParseException>(name);
  }

 private:
  explicit ITfLiteParser(bool stands_in) : parser_(stands_in) {}

  const armnn::detail::Parser& parser_of(std::size_t subgraph) const {
    if (subgraph == 0) return parser_;
    throw armnn::ParseException("only subgraph 0 has bindings, not subgraph " +
                                std::to_string(subgraph));
  }

  armnn::detail::Parser parser_;
};

}  // namespace armnnTfLiteParser
