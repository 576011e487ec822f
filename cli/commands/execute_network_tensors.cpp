#include "commands/execute_network_tensors.hpp"

#include <algorithm>

#include "arrays/numbers.hpp"
#include "arrays/numpy.hpp"
#include "core/made_up.hpp"
#include "core/types.hpp"
#include "core/unicode.hpp"
#include "inputs/allowance.hpp"
#include "inputs/array_input.hpp"
#include "inputs/inputs.hpp"
#include "io/console.hpp"
#include "io/files.hpp"

namespace dunnock::cli {
namespace {

Shape static_shape(const Port& port) {
  const Shape shape = made_up_shape(port, false);
  if (!shape.is_static()) {
    fail(ErrorKind::InvalidInput, "input '{}' is {}; give its sizes with -s", port.name,
         to_string(port.info));
  }
  return shape;
}

/// ExecuteNetwork parts numbers by colons too, and a comma is never a decimal point.
std::string numbers_of(std::string text) {
  const std::size_t name_end = text.rfind(": ", text.find('\n'));
  if (name_end != std::string::npos) text.erase(0, name_end);
  std::ranges::replace(text, ':', ' ');
  std::ranges::replace(text, ',', ' ');
  return text;
}

template <typename T>
std::string spell(const Tensor& tensor, fmt::format_string<const T&> pattern) {
  const Tensor converted =
      tensor.type() == data_type_of<T>() ? tensor : quantize(tensor, data_type_of<T>());
  std::string text;
  for (const T& value : converted.values<T>()) text += fmt::format(pattern, value);
  return text;
}

std::string spell_exactly(const Tensor& tensor) {
  if (tensor.type() == DataType::Float64) return spell<double>(tensor, "{} ");
  if (tensor.type() == DataType::UInt64) return spell<std::uint64_t>(tensor, "{} ");
  return is_float(tensor.type()) ? spell<float>(tensor, "{} ") : spell<std::int64_t>(tensor, "{} ");
}

/// A type that Arm NN lacks keeps its own name.
std::string_view armnn_name(DataType type) {
  switch (type) {
    case DataType::Float32: return "Float32";
    case DataType::Float16: return "Float16";
    case DataType::BFloat16: return "BFloat16";
    case DataType::Int8: return "QAsymmS8";
    case DataType::UInt8: return "QAsymmU8";
    case DataType::Int16: return "QSymm16";
    case DataType::Int32: return "Signed32";
    case DataType::Int64: return "Signed64";
    case DataType::Bool: return "Boolean";
    default: return to_string(type);
  }
}

}  // namespace

std::vector<Tensor> zeros_for(const std::vector<Port>& ports) {
  MemoryAllowance allowance(Limits{});
  for (const Port& port : ports) allowance.spend(port.name, port.info.type, static_shape(port));
  std::vector<Tensor> zeros(ports.size());
  std::ranges::transform(ports, zeros.begin(), [](const Port& port) {
    return Tensor(port.info.type, static_shape(port));
  });
  return zeros;
}

Tensor read_tensor_file(const std::string& path, const Port& port, bool quantizes) {
  if (path.ends_with(".npy")) {
    CommandArguments arguments;
    arguments.inputs = {port.name + '=' + path};
    return read_inputs({port}, arguments, Missing::Refuse).tensors[0];
  }
  const TensorInfo& info = port.info;
  const Shape shape = static_shape(port);
  const bool has_reals = quantizes && is_quantized(info);
  const std::string bytes = read_file(path);
  Tensor numbers;
  try {
    numbers =
        decode_numbers(numbers_of(decode_text(bytes)), has_reals ? DataType::Float32 : info.type);
  } catch (const Error& error) {
    fail(ErrorKind::InvalidInput, "{}: {}{}", path, error.what(),
         is_quantized(info) && !has_reals ? "; for real values, add -q" : "");
  }
  if (numbers.shape().element_count() != shape.element_count()) {
    fail(ErrorKind::InvalidInput, "{}: expected {} numbers for input '{}' {}, found {}{}", path,
         shape.element_count(), port.name, to_string(shape), numbers.shape().element_count(),
         info.shape.is_static() ? "" : "; -s sets the shape");
  }
  numbers = numbers.reshaped(shape);
  return has_reals ? quantize(numbers, info.type, info.quantization) : numbers;
}

void write_tensor_file(const std::string& path, const Port& port, const Tensor& tensor) {
  if (path.ends_with(".npy")) return write_file(path, encode_npy(tensor));
  write_file(path, fmt::format("{}, {} : {}", printable(port.name), armnn_name(port.info.type),
                               spell_exactly(tensor)));
}

std::string tensor_line(const std::string& name, const Tensor& tensor) {
  return printable(name) + ": " +
         (is_float(tensor.type()) ? spell<double>(tensor, "{:f} ") : spell_exactly(tensor)) + '\n';
}

}  // namespace dunnock::cli
