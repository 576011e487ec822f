#include "inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <random>

#include "console.hpp"
#include "files.hpp"
#include "numpy.hpp"
#include "photo_input.hpp"

namespace dunnock::cli {
namespace {

using Files = std::vector<std::optional<std::string>>;

std::string describe(const std::vector<Port>& ports) {
  std::vector<std::string> words(ports.size());
  std::transform(ports.begin(), ports.end(), words.begin(), [](const Port& port) {
    return fmt::format("'{}' {}", port.name, to_string(port.info));
  });
  return words.empty() ? "it has none" : join(words, ", ");
}

/// Records `argument` if it is NAME=FILE. Both may hold '=', so the ports' names decide.
bool assign_by_name(const std::string& argument, const std::vector<Port>& ports, Files& files) {
  for (std::size_t equals = argument.rfind('='); equals != std::string::npos && equals > 0;
       equals = argument.rfind('=', equals - 1)) {
    const std::string name = argument.substr(0, equals);
    auto port = std::find_if(ports.begin(), ports.end(),
                             [&](const Port& candidate) { return candidate.name == name; });
    if (port == ports.end()) {
      port = std::find_if(ports.begin(), ports.end(),
                          [&](const Port& candidate) { return candidate.alias == name; });
    }
    if (port == ports.end()) continue;
    std::optional<std::string>& file = files[port - ports.begin()];
    if (file) fail(ErrorKind::InvalidInput, "input '{}' is given twice", port->name);
    file = argument.substr(equals + 1);
    return true;
  }
  std::error_code ignored;
  if (argument.find('=') != std::string::npos && !std::filesystem::exists(argument, ignored)) {
    fail(ErrorKind::InvalidInput,
         "there is no file '{}', and no input named '{}'. The model's inputs: {}", argument,
         argument.substr(0, argument.find('=')), describe(ports));
  }
  return false;
}

Files assign_files(const std::vector<std::string>& arguments, const std::vector<Port>& ports) {
  Files files(ports.size());
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (!assign_by_name(argument, ports, files)) unnamed.push_back(argument);
  }
  for (const std::string& argument : unnamed) {
    const auto vacant = std::find(files.begin(), files.end(), std::nullopt);
    if (vacant == files.end()) {
      fail(ErrorKind::InvalidInput,
           "too many inputs: expected {}, found {}. The model's inputs: {}", ports.size(),
           arguments.size(), describe(ports));
    }
    *vacant = argument;
  }
  return files;
}

/// Adds the batch dimension to an array that lacks only that.
Tensor with_batch(const Tensor& array, const Shape& wanted) {
  if (wanted.rank() != array.shape().rank() + 1) return array;
  Shape batched{1};
  for (const std::int64_t size : array.shape()) batched.push_back(size);
  const bool fits = std::equal(
      wanted.begin(), wanted.end(), batched.begin(),
      [](std::int64_t size, std::int64_t found) { return size == kDynamic || size == found; });
  return fits ? array.reshaped(batched) : array;
}

Tensor array_input(const Tensor& array, const Port& port) {
  const TensorInfo& wanted = port.info;
  Tensor batched = with_batch(array, wanted.shape);
  if (array.type() == wanted.type) return batched;
  if (!is_float(array.type()) || (!is_float(wanted.type) && wanted.quantization.empty())) {
    fail(ErrorKind::InvalidInput, "wrong type for input '{}': expected {}{}, found {}", port.name,
         to_string(wanted), wanted.quantization.empty() ? "" : " or floats",
         to_string(TensorInfo{array.type(), array.shape()}));
  }
  return quantize(batched, wanted.type, wanted.quantization);
}

Shape made_up_shape(const Port& port) {
  Shape shape = port.info.shape;
  const bool suggested = port.default_shape.is_static() &&
                         (!shape.has_rank() || port.default_shape.rank() == shape.rank());
  if (suggested && !shape.has_rank()) return port.default_shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != kDynamic) continue;
    if (suggested || axis == 0) shape[axis] = suggested ? port.default_shape[axis] : 1;
  }
  if (!shape.is_static()) {
    fail(ErrorKind::InvalidInput,
         "input '{0}' is {1}; give a file with -i, or its sizes with --shape '{0}=AxBx...'",
         port.name, to_string(port.info));
  }
  return shape;
}

/// Seeded noise. Plain integers may be indices, for which only zero is always in range.
Tensor made_up_input(const Port& port, std::mt19937& generator) {
  const DataType type = port.info.type;
  const Shape shape = made_up_shape(port);
  Tensor tensor(is_float(type) ? DataType::Float32 : type, shape);
  if (is_float(type)) {
    std::uniform_real_distribution<float> unit(0, 1);
    for (float& value : tensor.mutable_values<float>()) value = unit(generator);
    return type == DataType::Float32 ? tensor : quantize(tensor, type);
  }
  const bool pixels = type == DataType::UInt8 && shape.rank() == 4;
  if (pixels || (!port.info.quantization.empty() && size_of(type) <= 2)) {
    for (std::byte& byte : tensor.mutable_bytes()) byte = static_cast<std::byte>(generator());
  }
  return tensor;
}

void read_input(const std::string& file, const Port& port, const Arguments& arguments,
                Inputs& inputs) {
  const std::string bytes = read_file(file);
  try {
    if (is_npy(bytes)) {
      inputs.tensors.push_back(array_input(decode_npy(bytes), port));
    } else if (is_photo(bytes)) {
      const PhotoInput photo = photo_input(decode_photo(bytes), port, arguments.normalization);
      note(fmt::format("{}: {}", file, photo.choices));
      inputs.tensors.push_back(photo.tensor);
      inputs.has_photo = true;
    } else {
      fail(ErrorKind::InvalidInput, "expected a .npy, PNG, JPEG or BMP file, found {}",
           bytes.empty() ? "an empty file" : "another format");
    }
  } catch (const Error& error) {
    fail(ErrorKind::InvalidInput, "{}: {}", file, error.what());
  }
}

}  // namespace

Inputs read_inputs(const std::vector<Port>& ports, const Arguments& arguments, Missing missing) {
  const Files files = assign_files(arguments.inputs, ports);
  std::mt19937 generator;
  Inputs inputs;
  for (std::size_t index = 0; index < ports.size(); ++index) {
    if (const std::optional<std::string>& file = files[index]) {
      read_input(*file, ports[index], arguments, inputs);
    } else if (missing == Missing::MakeUp) {
      inputs.tensors.push_back(made_up_input(ports[index], generator));
    } else {
      fail(ErrorKind::InvalidInput,
           "input '{}' is missing; give it with -i. The model's inputs: {}", ports[index].name,
           describe(ports));
    }
  }
  const Normalization& asked = arguments.normalization;
  if (!inputs.has_photo && !(asked.mean.empty() && asked.scale.empty())) {
    fail(ErrorKind::InvalidArgument, "--mean and --scale apply to photos, and no input is one");
  }
  inputs.bindings.assign(inputs.tensors.begin(), inputs.tensors.end());
  return inputs;
}

bool is_float(DataType type) {
  return type == DataType::Float32 || type == DataType::Float16 || type == DataType::BFloat16 ||
         type == DataType::Float64;
}

}  // namespace dunnock::cli
