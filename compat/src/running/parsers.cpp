// The TFLite and ONNX parsers, whose networks go to the engine whole, and not as layers.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>

#include "armnnOnnxParser/IOnnxParser.hpp"
#include "armnnTfLiteParser/ITfLiteParser.hpp"
#include "dunnock/error.hpp"
#include "dunnock/model.hpp"
#include "layers/bindings.hpp"
#include "layers/ports.hpp"

namespace armnn {

INetworkPtr INetwork::FromDunnock(const dunnock::Network& network) {
  INetworkPtr made = Create();
  detail::Graph& graph = made->graph();
  const std::vector<dunnock::Port> outputs = detail::sized_outputs(network);
  const StandInDescriptor counts(network.inputs().size(), outputs.size());
  detail::Layer& model = graph.add(LayerType::StandIn, counts, "model");
  for (detail::InputSlot& slot : model.inputs) {
    const dunnock::Port& port = network.inputs()[slot.index];
    detail::OutputSlot& input = graph.add_port(LayerType::Input, slot.index, port.name).outputs[0];
    input.SetTensorInfo(detail::info_of(port, true));
    input.Connect(slot);
  }
  for (detail::OutputSlot& slot : model.outputs) {
    const dunnock::Port& port = outputs[slot.index];
    slot.SetTensorInfo(detail::info_of(port, false));
    slot.Connect(graph.add_port(LayerType::Output, slot.index, port.name).inputs[0]);
  }
  graph.parsed = network;
  return made;
}

namespace detail {

/// The work of both parsers. It keeps the ports, and not the weights.
class Parser {
 public:
  using Shapes = std::map<std::string, TensorShape>;

  /// With `stands_in`, an operator that nothing here runs is left for Optimize to refuse. `remedy`
  /// is what to do about an input without all its sizes.
  Parser(bool stands_in, const char* remedy) : stands_in_(stands_in), remedy_(remedy) {}

  INetworkPtr parse(const char* path, const Shapes& shapes) {
    if (path == nullptr) throw InvalidArgumentException("the model's path is null");
    return read(std::filesystem::path(path), shapes);
  }
  INetworkPtr parse(const std::vector<std::uint8_t>& bytes, const Shapes& shapes) {
    if (bytes.empty()) throw InvalidArgumentException("the model has no bytes");
    return read(std::as_bytes(std::span(bytes)), shapes);
  }

  const Bindings& bindings() const {
    if (!bindings_) throw ParseException("the parser hasn't read a model");
    return *bindings_;
  }

 private:
  /// Programs size their buffers from the bindings, so each input gets a static shape.
  dunnock::Options fixing_shapes(const dunnock::Network& network, const Shapes& shapes) const {
    dunnock::Options options;
    for (const dunnock::Port& port : network.inputs()) {
      const auto given = shapes.find(port.name);
      if (given == shapes.end() && port.info.shape.is_static()) continue;
      dunnock::Shape shape =
          given == shapes.end() ? port.default_shape : native_shape(given->second);
      if (port.info.shape == dunnock::Shape() && shape.element_count() == 1) continue;
      if (!shape.is_static()) {
        throw ParseException("input \"" + port.name + "\" is " + dunnock::to_string(port.info) +
                             "; " + remedy_);
      }
      options.input_shapes.emplace_back(port.name, shape);
    }
    return options;
  }

  static void require_known_operators(const dunnock::Network& network) {
    const auto nodes = network.place({.backends = {"ref"}, .threads = 1, .optimize = false});
    const auto is_unplaced = [](const dunnock::NodeInfo& node) { return node.backend.empty(); };
    // The load's error lists the operators, unless the passes remove them all.
    if (std::any_of(nodes.begin(), nodes.end(), is_unplaced)) {
      dunnock::Model(network, {.backends = {"ref"}, .threads = 1});
    }
  }

  template <typename Source>
  INetworkPtr read(const Source& source, const Shapes& shapes) {
    bindings_.reset();
    try {
      dunnock::Network network = dunnock::Network::load(source);
      const dunnock::Options options = fixing_shapes(network, shapes);
      if (!options.input_shapes.empty()) network = dunnock::Network::load(source, options);
      if (!stands_in_) require_known_operators(network);
      INetworkPtr parsed = INetwork::FromDunnock(network);
      bindings_.emplace(parsed->graph());
      return parsed;
    } catch (const dunnock::Error& error) {
      if (error.kind() == dunnock::ErrorKind::File) throw FileNotFoundException(error.what());
      throw ParseException(error.what());
    }
  }

  bool stands_in_;
  const char* remedy_;
  std::optional<Bindings> bindings_;
};

}  // namespace detail
}  // namespace armnn

namespace armnnTfLiteParser {

using armnn::LayerType;

ITfLiteParser::ITfLiteParser(bool stands_in)
    : parser_(std::make_unique<armnn::detail::Parser>(
          stands_in,
          "the file suggests no sizes, so give them in the input_shapes of dunnock::Network::load, "
          "and pass that network to INetwork::FromDunnock")) {}
ITfLiteParser::~ITfLiteParser() = default;

ITfLiteParser* ITfLiteParser::CreateRaw(const armnn::Optional<TfLiteParserOptions>& options) {
  return new ITfLiteParser(options && options.value().m_StandInLayerForUnsupported);
}
ITfLiteParserPtr ITfLiteParser::Create(const armnn::Optional<TfLiteParserOptions>& options) {
  return {CreateRaw(options), &Destroy};
}
void ITfLiteParser::Destroy(ITfLiteParser* parser) { delete parser; }

armnn::INetworkPtr ITfLiteParser::CreateNetworkFromBinaryFile(const char* path) {
  return parser_->parse(path, {});
}
armnn::INetworkPtr ITfLiteParser::CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes) {
  return parser_->parse(bytes, {});
}

std::vector<std::string> ITfLiteParser::GetSubgraphInputTensorNames(std::size_t subgraph) const {
  return parser_of(subgraph).bindings().names(LayerType::Input);
}
std::vector<std::string> ITfLiteParser::GetSubgraphOutputTensorNames(std::size_t subgraph) const {
  return parser_of(subgraph).bindings().names(LayerType::Output);
}
BindingPointInfo ITfLiteParser::GetNetworkInputBindingInfo(std::size_t subgraph,
                                                           const std::string& name) const {
  return parser_of(subgraph).bindings().find<armnn::ParseException>(LayerType::Input, name);
}
BindingPointInfo ITfLiteParser::GetNetworkOutputBindingInfo(std::size_t subgraph,
                                                            const std::string& name) const {
  return parser_of(subgraph).bindings().find<armnn::ParseException>(LayerType::Output, name);
}

const armnn::detail::Parser& ITfLiteParser::parser_of(std::size_t subgraph) const {
  if (subgraph == 0) return *parser_;
  throw armnn::ParseException("only subgraph 0 has bindings, not subgraph " +
                              std::to_string(subgraph));
}

}  // namespace armnnTfLiteParser

namespace armnnOnnxParser {

using armnn::LayerType;

IOnnxParser::IOnnxParser()
    : parser_(std::make_unique<armnn::detail::Parser>(
          false, "give all its sizes to the parser, in the map of input shapes")) {}
IOnnxParser::~IOnnxParser() = default;
IOnnxParser* IOnnxParser::CreateRaw() { return new IOnnxParser; }
IOnnxParserPtr IOnnxParser::Create() { return {CreateRaw(), &Destroy}; }
void IOnnxParser::Destroy(IOnnxParser* parser) { delete parser; }

armnn::INetworkPtr IOnnxParser::CreateNetworkFromBinaryFile(const char* path,
                                                            const Shapes& shapes) {
  return parser_->parse(path, shapes);
}
armnn::INetworkPtr IOnnxParser::CreateNetworkFromBinary(const std::vector<std::uint8_t>& bytes,
                                                        const Shapes& shapes) {
  return parser_->parse(bytes, shapes);
}

armnn::INetworkPtr IOnnxParser::CreateNetworkFromTextFile(const char* /*path*/,
                                                          const Shapes& /*shapes*/) {
  return CreateNetworkFromString({});
}
armnn::INetworkPtr IOnnxParser::CreateNetworkFromString(const std::string& /*text*/,
                                                        const Shapes& /*shapes*/) {
  throw armnn::ParseException("Dunnock doesn't read ONNX's text form; save the model as .onnx");
}

BindingPointInfo IOnnxParser::GetNetworkInputBindingInfo(const std::string& name) const {
  return parser_->bindings().find<armnn::InvalidArgumentException>(LayerType::Input, name);
}
BindingPointInfo IOnnxParser::GetNetworkOutputBindingInfo(const std::string& name) const {
  return parser_->bindings().find<armnn::InvalidArgumentException>(LayerType::Output, name);
}

}  // namespace armnnOnnxParser
