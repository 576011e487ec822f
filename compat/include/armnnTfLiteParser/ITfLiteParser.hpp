#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/Optional.hpp"
#include "armnn/Tensor.hpp"

namespace armnn {
namespace detail {
class Parser;
}
}  // namespace armnn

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
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional());
  static ITfLiteParserPtr Create(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional());
  static void Destroy(ITfLiteParser* parser);

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path);
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes);

  std::size_t GetSubgraphCount() const { return 1; }
  std::vector<std::string> GetSubgraphInputTensorNames(std::size_t subgraph) const;
  std::vector<std::string> GetSubgraphOutputTensorNames(std::size_t subgraph) const;
  BindingPointInfo GetNetworkInputBindingInfo(std::size_t subgraph, const std::string& name) const;
  BindingPointInfo GetNetworkOutputBindingInfo(std::size_t subgraph, const std::string& name) const;

 private:
  explicit ITfLiteParser(bool stands_in);
  ~ITfLiteParser();

  const armnn::detail::Parser& parser_of(std::size_t subgraph) const;

  std::unique_ptr<armnn::detail::Parser> parser_;
};

}  // namespace armnnTfLiteParser
