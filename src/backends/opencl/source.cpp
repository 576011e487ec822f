#include "backends/opencl/source.hpp"

#include <algorithm>
#include <array>

namespace dunnock::opencl {
namespace {

struct KernelFile {
  std::string_view name;
  const char* text;
};

constexpr KernelFile kFiles[] = {
#include "kernels.inc"
};

std::string_view name_of(DeviceType element) {
  constexpr std::array kNames{"float", "half", "char", "uchar", "short", "int", "long"};
  return kNames[static_cast<size_t>(element)];
}

}  // namespace

int64_t indexable(int64_t count) {
  if (count > kMostElements) {
    fail(ErrorKind::Backend, "a layer spans {} elements, but the kernels can index only {}", count,
         kMostElements);
  }
  return count;
}

std::string_view kernel_text(std::string_view name) {
  return std::ranges::find(kFiles, name, &KernelFile::name)->text;
}

KernelSource::KernelSource(bool is_float, int width) : width_(width) {
  define("NUMBER", is_float ? "float" : "int");
  define("WIDTH", width);
}

void KernelSource::define(std::string_view name, std::string_view value) {
  definitions_ += text("#define {} {}\n", name, value);
  removals_ += text("#undef {}\n", name.substr(0, name.find('(')));
}

std::string KernelSource::add_parameter(std::string_view type, Argument argument) {
  std::string name = text("a{}", arguments_.size());
  parameters_ += text("{}{} {}", arguments_.empty() ? "" : ", ", type, name);
  arguments_.push_back(std::move(argument));
  return name;
}

std::string KernelSource::integer(int64_t value) {
  return add_parameter("int", static_cast<int32_t>(value));
}

std::string KernelSource::real(float value) { return add_parameter("float", value); }

std::string KernelSource::pointer(const Array& array, bool is_written) {
  const std::string name =
      add_parameter(is_written ? "global uchar* restrict" : "global const uchar* restrict", array);
  parameters_ += text(", ulong {}_offset", name);
  return text("{0} + {0}_offset", name);
}

std::string KernelSource::load(const Array& array, int width, std::string_view index) {
  return text("load{}_{}({}, {})", width, name_of(array.element), pointer(array), index);
}

std::string KernelSource::store(const Array& array, std::string_view index,
                                std::string_view value) {
  return text("store{}_{}({}, {}, {})", width_, name_of(array.element), pointer(array, true), index,
              value);
}

Launch KernelSource::launch(std::string_view kernel, std::string label, int64_t items,
                            int64_t group_size) {
  define("GROUP", group_size);
  define("PARAMETERS", parameters_);
  return {std::move(label), text("{}{}{}", definitions_, kernel_text(kernel), removals_),
          std::move(arguments_), divide_up(items, group_size), group_size};
}

std::string strided_index(std::string_view index, const std::vector<IndexAxis>& axes) {
  std::vector<IndexAxis> merged;
  for (const IndexAxis& axis : axes) {
    if (axis.size == 0) return "0";
    if (axis.size == 1) continue;
    if (!merged.empty() && merged.back().stride == axis.size * axis.stride) {
      merged.back() = {merged.back().size * axis.size, axis.stride};
    } else {
      merged.push_back(axis);
    }
  }
  std::string sum = "0";
  int64_t inner = 1;
  for (size_t axis = merged.size(); axis-- > 0; inner *= merged[axis].size) {
    if (merged[axis].stride == 0) continue;
    sum += text(" + (uint)({}) / {}{} * {}", index, inner,
                axis == 0 ? "" : text(" % {}", merged[axis].size), merged[axis].stride);
  }
  return text("(int)({})", sum);
}

}  // namespace dunnock::opencl
