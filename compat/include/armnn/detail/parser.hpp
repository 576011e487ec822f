#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armnn/INetwork.hpp"
#include "armnn/detail/ports.hpp"

namespace armnn::detail {

using InputShapes = std::map<std::string, TensorShape>;

/// The ports on one side of the network that a parser last read.
class Bindings {
 public:
  Bindings(const std::vector<dunnock::Port>& ports, bool are_inputs) {
    for (const dunnock::Port& port : ports) {
      names_.push_back(port.name);
      infos_.push_back(info_of(port, are_inputs));
    }
  }

  const Names& names() const { return names_; }

  /// Throws Missing if no port has the name.
  template <typename Missing>
  BindingPointInfo find(const std::string& name) const {
    for (std::size_t index = 0; index < names_.size(); ++index) {
      if (names_[index] == name) return {static_cast<LayerBindingId>(index), infos_[index]};
    }
    throw Missing("there is no binding for \"" + name + "\"; the names are " + listed(names_));
  }

 private:
  Names names_;
  std::vector<TensorInfo> infos_;
};

/// The work of both parsers. It keeps the ports, and not the weights.
class Parser {
 public:
  /// With `stands_in`, an operator that nothing here runs is left for Optimize to refuse.
  explicit Parser(bool stands_in = false) : stands_in_(stands_in) {}

  INetworkPtr parse(const char* path, const InputShapes& shapes) {
    if (path == nullptr) throw InvalidArgumentException("the model's path is null");
    return read(std::filesystem::path(path), shapes);
  }
  INetworkPtr parse(const std::vector<std::uint8_t>& bytes, const InputShapes& shapes) {
    if (bytes.empty()) throw InvalidArgumentException("the model has no bytes");
    return read(std::as_bytes(std::span(bytes)), shapes);
  }

  const Bindings& inputs() const { return ports().first; }
  const Bindings& outputs() const { return ports().second; }

 private:
  const std::pair<Bindings, Bindings>& ports() const {
    if (!ports_) throw ParseException("the parser hasn't read a model");
    return *ports_;
  }

  /// Programs size their buffers from the bindings, so each input gets a static shape.
  static dunnock::Options fixing_shapes(const dunnock::Network& network,
                                        const InputShapes& shapes) {
    dunnock::Options options;
    for (const dunnock::Port& port : network.inputs()) {
      const auto given = shapes.find(port.name);
      if (given == shapes.end() && port.info.shape.is_static()) continue;
      dunnock::Shape shape =
          given == shapes.end() ? port.default_shape : native_shape(given->second);
      if (port.info.shape == dunnock::Shape() && shape.element_count() == 1) continue;
      if (!shape.is_static()) {
        throw ParseException("input \"" + port.name + "\" is " + dunnock::to_string(port.info) +
                             "; give all its sizes to the parser, in the map of input shapes");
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
  INetworkPtr read(const Source& source, const InputShapes& shapes) {
    ports_.reset();
    try {
      dunnock::Network network = dunnock::Network::load(source);
      const dunnock::Options options = fixing_shapes(network, shapes);
      if (!options.input_shapes.empty()) network = dunnock::Network::load(source, options);
      if (!stands_in_) require_known_operators(network);
      INetworkPtr parsed = INetwork::FromDunnock(network);
      ports_.emplace(Bindings(network.inputs(), true), Bindings(parsed->outputs(), false));
      return parsed;
    } catch (const dunnock::Error& error) {
      if (error.kind() == dunnock::ErrorKind::File) throw FileNotFoundException(error.what());
      throw ParseException(error.what());
    }
  }

  bool stands_in_;
  std::optional<std::pair<Bindings, Bindings>> ports_;
};

}  // namespace armnn::detail
