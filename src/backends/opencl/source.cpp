#include "backends/opencl/source.hpp"

#include <algorithm>
#include <bit>

namespace dunnock::opencl {
namespace {

struct KernelFile {
  std::string_view name;
  const char* text;
};

constexpr KernelFile kFiles[] = {
#include "kernels.inc"
};

constexpr std::string_view kInclude = "#include ";
constexpr std::string_view kRegisters = "#define REGISTERS ";

// A new shape writes every layer again, so the commonest expressions are joined and not formatted.
using Parts = std::initializer_list<std::string_view>;

void append(std::string& to, Parts parts) {
  size_t end = to.size();
  size_t size = end;
  for (const std::string_view part : parts) size += part.size();
  to.resize(size);
  for (const std::string_view part : parts) end += part.copy(to.data() + end, part.size());
}

std::string joined(Parts parts) {
  std::string whole;
  append(whole, parts);
  return whole;
}

/// In hexadecimal.
std::string_view digit(size_t number) {
  return std::string_view("0123456789abcdef").substr(number % 16, 1);
}

}  // namespace

int64_t indexable(int64_t count) {
  if (count > kMostElements) {
    fail(ErrorKind::Backend, "a layer spans {} elements, but the kernels can index only {}", count,
         kMostElements);
  }
  return count;
}

DeviceType element_of(DataType type) {
  switch (type) {
    case DataType::Float32: return DeviceType::Float;
    case DataType::Float16: return DeviceType::Half;
    case DataType::Int8: return DeviceType::Char;
    case DataType::Bool:
    case DataType::UInt8: return DeviceType::UChar;
    case DataType::Int16: return DeviceType::Short;
    case DataType::BFloat16:
    case DataType::UInt16: return DeviceType::UShort;
    case DataType::Int32:
    case DataType::UInt32: return DeviceType::Int;
    default: return DeviceType::Long;
  }
}

int64_t size_of(DeviceType element) {
  constexpr std::array kSizes{4, 2, 1, 1, 2, 2, 4, 8};
  return kSizes[static_cast<size_t>(element)];
}

std::string_view name_of(DeviceType element) {
  constexpr std::array kNames{"float", "half", "char", "uchar", "short", "ushort", "int", "long"};
  return kNames[static_cast<size_t>(element)];
}

std::string_view number_of(DeviceType element) {
  if (element == DeviceType::Long) return "long";
  return element <= DeviceType::Half ? "float" : "int";
}

int registers_of(const std::string& source) {
  const size_t start = source.find(kRegisters);
  return start == std::string::npos ? 0 : std::stoi(source.substr(start + kRegisters.size(), 3));
}

std::string with_files(std::string_view source) {
  size_t start = source.find(kInclude);
  std::string whole(source.substr(0, start));
  while (start < source.size()) {
    const size_t end = source.find('\n', start);
    const std::string_view name = source.substr(start, end - start).substr(kInclude.size());
    whole += std::ranges::find(kFiles, name, &KernelFile::name)->text;
    start = end + 1;
  }
  return whole;
}

KernelSource::KernelSource(std::string_view number, int width) : width_(width) {
  constexpr size_t kUsualLength = 2048;
  definitions_.reserve(kUsualLength);
  parameters_.reserve(kUsualLength / 4);
  launch_.arrays.reserve(8);
  launch_.numbers.reserve(4);
  define("NUMBER", number);
  define("WIDTH", width);
  include("common");
  include("operators");
}

void KernelSource::define(std::string_view name, std::string_view value) {
  append(definitions_, {"#define ", name, " ", value, "\n"});
}

void KernelSource::include(std::string_view file) {
  const std::string line = joined({kInclude, file, "\n"});
  if (files_.find(line) == std::string::npos) files_ += line;
}

std::string KernelSource::integer(int64_t value) {
  constexpr int kLanes = std::tuple_size_v<Numbers>;
  const int lane = count_++ % kLanes;
  if (lane == 0) launch_.numbers.emplace_back();
  launch_.numbers.back()[lane] = static_cast<int32_t>(value);
  return {'n', digit(launch_.numbers.size() - 1)[0], '.', 's', digit(lane)[0]};
}

std::string KernelSource::real(float value) {
  return joined({"as_float(", integer(std::bit_cast<int32_t>(value)), ")"});
}

std::string KernelSource::size(int64_t value) {
  const auto divisor = static_cast<uint64_t>(std::max<int64_t>(indexable(value), 1));
  const std::string first = integer(static_cast<int64_t>(divisor));
  const uint64_t multiplier = ((std::bit_ceil(divisor) - divisor) << 32) / divisor + 1;
  return joined({"((int2)(", first, ", ", integer(static_cast<int64_t>(multiplier)), "))"});
}

std::string KernelSource::pointer(const Array& array, bool is_written) {
  const std::string index = std::to_string(launch_.arrays.size());
  append(parameters_, {is_written ? "global" : "global const", " uchar* restrict a", index, ", "});
  launch_.arrays.push_back({array, count_});
  return joined(
      {"(a", index, " + (size_t)(uint)", integer(0), " * ", std::to_string(kOffsetUnit), ")"});
}

std::string KernelSource::image(const Memory& image) {
  const size_t index = launch_.arrays.size();
  parameters_ += text("read_only image1d_buffer_t a{}, ", index);
  launch_.arrays.push_back({{.constant = image}});
  return text("a{}", index);
}

std::string load_from(DeviceType element, int width, std::string_view pointer,
                      std::string_view index) {
  if (element == DeviceType::Half)
    return joined({"load", digit(width), "_half(", pointer, ", ", index, ")"});
  return joined({"LOAD(", name_of(element), ", ", number_of(element), ", ", digit(width), ", ",
                 pointer, ", ", index, ")"});
}

std::string KernelSource::load(const Array& array, int width, std::string_view index) {
  return load_from(array.element, width, pointer(array), index);
}

std::string optional_load(KernelSource& source, const Array* array, DeviceType likely, int width,
                          std::string_view index, std::string_view otherwise) {
  const std::string is_there = source.integer(array != nullptr ? 1 : 0);
  return joined({"(", is_there, " ? ",
                 source.load(array != nullptr ? *array : Array{likely}, width, index), " : ",
                 otherwise, ")"});
}

std::string KernelSource::store(const Array& array, std::string_view index,
                                std::string_view value) {
  const std::string to = pointer(array, true);
  if (array.element == DeviceType::Half) {
    return joined({"store", digit(width_), "_half(", to, ", ", index, ", ", value, ")"});
  }
  return joined({"STORE(", name_of(array.element), ", ", digit(width_), ", ", to, ", ", index, ", ",
                 value, ")"});
}

Launch KernelSource::launch(std::string_view file, std::string label, int64_t items,
                            int64_t group_size) {
  if (launch_.numbers.size() * sizeof(Numbers) + launch_.arrays.size() * sizeof(cl_mem) >
      kParameterBytes) {
    fail(ErrorKind::Backend, "a layer has more arguments than a kernel may take");
  }
  include(file);
  define("GROUP", group_size);
  if (registers_ > 0) {
    // It may as well have all that it can without leaving room for fewer groups.
    constexpr int64_t kMostOfAnItem = 255;
    const int64_t groups = std::max<int64_t>(kRegistersInUnit / (registers_ * group_size), 1);
    define("REGISTERS", std::min(kRegistersInUnit / (groups * group_size) / 8 * 8, kMostOfAnItem));
  }
  for (size_t index = 0; index < launch_.numbers.size(); ++index) {
    append(parameters_, {index == 0 ? "" : ", ", "int16 n", digit(index)});
  }
  define("PARAMETERS", parameters_);
  launch_.label = std::move(label);
  launch_.source = std::move(definitions_ += files_);
  launch_.groups = divide_up(items, group_size);
  launch_.group_size = group_size;
  return std::move(launch_);
}

std::string strided_index(KernelSource& source, std::string_view index,
                          const std::vector<IndexAxis>& axes) {
  std::string sum;
  int64_t inner = 1;
  for (size_t axis = axes.size(); axis-- > 0; inner *= axes[axis].size) {
    if (axes[axis].repeats) continue;
    std::string term = text("({})", index);
    if (axis + 1 < axes.size()) term = text("quotient({}, {})", term, source.size(inner));
    if (axis > 0) term = text("modulo({}, {})", term, source.size(axes[axis].size));
    if (!axes[axis].is_dense) term += " * " + source.integer(axes[axis].stride);
    sum += sum.empty() ? term : " + " + term;
  }
  return sum.empty() ? "0" : sum;
}

}  // namespace dunnock::opencl
