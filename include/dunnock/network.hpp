#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dunnock/options.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

namespace ir {
struct Module;
}

/// One of a model's inputs or outputs.
struct Port {
  std::string name{};
  TensorInfo info{};
  /// Its name in the TFLite signature, which serves wherever `name` does.
  std::string alias{};
  /// For an input with dynamic dimensions, what the file suggests of its shape, if anything.
  Shape default_shape = Shape::unranked();
  /// From the file's metadata: an input wants (value - mean) / deviation, each given once or for
  /// each channel.
  std::vector<float> mean{};
  std::vector<float> deviation{};
  /// From the file's metadata: an audio input's samples a second, or 0.
  int sample_rate = 0;
  /// From the file's metadata: the names of an output's classes.
  std::vector<std::string> labels{};
  /// From the file's metadata: a picture input wants blue, green and red, in that order.
  bool bgr = false;
  /// As the file has it, whatever the options give or the graph makes.
  Shape declared_shape = Shape::unranked();
  /// None, or one for each axis of `declared_shape`, which is empty if that axis has no name.
  std::vector<std::string> dimension_names{};
};

/// What a file says of the model as a whole. Later releases may add fields at the end.
struct Metadata {
  std::string producer{};
  std::string producer_version{};
  std::string domain{};
  std::optional<std::int64_t> version{};
  std::string description{};
  std::string graph_name{};
  std::string graph_description{};
  /// ONNX's keys and their texts, in the file's order.
  std::vector<std::pair<std::string, std::string>> properties{};
  /// TFLite's entries and their bytes, in the file's order.
  std::vector<std::pair<std::string, std::string>> buffers{};
  /// ONNX inputs that have a default value. Each is a constant, unless Options::input_shapes names
  /// it: it is then among the model's inputs instead.
  std::vector<Port> optional_inputs{};
};

/// A node of the optimised graph, and where it runs.
struct NodeInfo {
  /// The source model's name for it.
  std::string name{};
  std::string op{};
  /// Empty if no back end takes it, and "unknown" if it only follows such a node. "runtime" does
  /// control flow, state and shape arithmetic.
  std::string backend{};
  /// Why it isn't on the first choice of back end.
  std::string reason{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// The number of subgraphs that it lies within. A subgraph's nodes follow the node that owns it.
  int depth = 0;
};

/// A checked graph, as imported or built, and not yet tied to back ends. It is immutable, and
/// copies share it. A network may hold operators that nothing can run.
class DUNNOCK_API Network {
 public:
  /// Reads a .tflite, .onnx, .armnn or .dnk file, told apart by their contents. Of the options,
  /// it uses `signature`, `input_shapes`, `limits`, `custom_operators` and the context's allocator.
  static Network load(const std::filesystem::path& path, const Options& options = {});
  /// The same from memory, which the network doesn't depend on afterwards.
  static Network load(std::span<const std::byte> bytes, const Options& options = {});

  [[nodiscard]] const std::vector<Port>& inputs() const;
  [[nodiscard]] const std::vector<Port>& outputs() const;
  /// The names of all the file's signatures.
  [[nodiscard]] const std::vector<std::string>& signatures() const;
  [[nodiscard]] const Metadata& metadata() const;

  /// Where each node would run under these options.
  [[nodiscard]] std::vector<NodeInfo> place(const Options& options = {}) const;

  /// Writes a .dnk file: the network, and as a cache, what a load with these options makes of it on
  /// this machine. An earlier file at `path` stays whole until the new one is.
  void save(const std::filesystem::path& path, const Options& options = {}) const;
  /// A .dnk file's bytes with the network alone, and no cache.
  [[nodiscard]] std::vector<std::byte> to_bytes() const;

 private:
  friend struct Internals;
  explicit Network(std::shared_ptr<const ir::Module> module) : module_(std::move(module)) {}

  std::shared_ptr<const ir::Module> module_;
};

}  // namespace dunnock
