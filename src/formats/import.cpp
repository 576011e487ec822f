#include "formats/import.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/lfs.hpp"
#include "formats/armnn/armnn.hpp"
#include "formats/onnx/onnx.hpp"
#include "formats/onnx/skim.hpp"
#include "formats/tflite/tflite.hpp"

namespace dunnock::formats {
namespace {

bool is_named(const Port& port, const std::string& name) {
  return port.name == name || (!name.empty() && port.alias == name);
}

bool names_input(const std::vector<Port>& inputs, const std::string& name) {
  return std::ranges::any_of(inputs, [&](const Port& input) { return is_named(input, name); });
}

void set_dimension(const Port& input, const std::string& name, const Shape& size, Shape& shape) {
  for (int axis = 0; axis < std::ssize(input.dimension_names); ++axis) {
    if (name.empty() || input.dimension_names[axis] != name) continue;
    if (size.rank() != 1) {
      fail(ErrorKind::InvalidInput, "\"{}\" is a dimension, so it takes one size, and not {}", name,
           to_string(size));
    }
    if (shape.rank() != std::ssize(input.dimension_names) ||
        (shape[axis] != kDynamic && shape[axis] != size[0])) {
      fail(ErrorKind::InvalidInput,
           "input \"{}\" is set to {}, so its dimension \"{}\" can't be {}", input.name,
           to_string(shape), name, size[0]);
    }
    shape[axis] = size[0];
  }
}

constexpr std::string_view kNoModel =
    "this is neither a TFLite nor an ONNX model, nor an .armnn or .dnk file";

/// These are parsed where they lie, so they need a whole, aligned copy.
bool is_flatbuffer(std::span<const std::byte> bytes) {
  return tflite::recognizes(bytes) || armnn_file::recognizes(bytes);
}

void require_no_signature(const Options& options, std::string_view model) {
  if (options.signature.empty()) return;
  fail(ErrorKind::InvalidArgument, "signature \"{}\" can't be chosen: {} has none",
       options.signature, model);
}

}  // namespace

FileBytes read_model(const std::filesystem::path& path) {
  constexpr int64_t kSmallBytes = 1 << 20;
  std::error_code error;
  if (std::filesystem::file_size(path, error) <= kSmallBytes || error) return FileBytes(path);
  const FileBytes head(path, 0, 64);
  if (is_flatbuffer(head.bytes())) return FileBytes(path);
  if (!onnx::recognizes(head.bytes())) invalid("{}: {}", path.string(), kNoModel);
  // Its tensors are mostly misaligned, so each is read straight to a place of its own.
  FileBytes file = FileBytes::sparse(path);
  onnx::skim(file);
  return file;
}

FileBytes read_model(std::span<const std::byte> bytes) {
  return is_flatbuffer(bytes) ? FileBytes(bytes) : FileBytes::borrowing(bytes);
}

ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options) {
  if (file.bytes().empty()) invalid("the model is empty");
  require_no_lfs_pointer({reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()},
                         "the model", ErrorKind::InvalidModel);
  ir::Module module;
  if (tflite::recognizes(file.bytes())) {
    module = tflite::import_model(file, model_path, options);
  } else if (armnn_file::recognizes(file.bytes())) {
    require_no_signature(options, "an .armnn file");
    module = armnn_file::import_model(file, options);
  } else if (onnx::recognizes(file.bytes())) {
    require_no_signature(options, "an ONNX model");
    module = onnx::import_model(file, model_path, options);
  } else {
    invalid("{}", kNoModel);
  }
  require_shapes_of_inputs(module.inputs, options);
  ir::verify(module.graph);
  return module;
}

void require_shapes_of_inputs(const std::vector<Port>& inputs, const Options& options) {
  if (options.input_shapes.empty()) return;
  std::set<std::string_view> dimensions;
  for (const Port& input : inputs) {
    dimensions.insert(input.dimension_names.begin(), input.dimension_names.end());
  }
  dimensions.erase("");
  for (const auto& given : options.input_shapes) {
    if (names_input(inputs, given.first) || dimensions.contains(given.first)) continue;
    std::string names;
    for (const std::string_view name : dimensions) {
      names += text("{}\"{}\"", names.empty() ? " or dimension; the dimensions are " : ", ", name);
    }
    fail(ErrorKind::InvalidInput, "a shape is given for \"{}\", but there is no such input{}",
         given.first, names);
  }
}

Shape chosen_shape(const Port& input, const Options& options) {
  for (const auto& [name, shape] : options.input_shapes) {
    if (is_named(input, name)) return shape;
  }
  return input.info.shape;
}

std::vector<Shape> chosen_shapes(const std::vector<Port>& inputs, const Options& options) {
  std::vector<Shape> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) shapes[i] = chosen_shape(inputs[i], options);
  for (const auto& [name, size] : options.input_shapes) {
    if (names_input(inputs, name)) continue;
    for (size_t i = 0; i < inputs.size(); ++i) set_dimension(inputs[i], name, size, shapes[i]);
  }
  return shapes;
}

std::string unique_name(std::string name, std::map<std::string, int>& counts) {
  while (const int count = counts[name]++) name += text("_{}", count);
  return name;
}

}  // namespace dunnock::formats
