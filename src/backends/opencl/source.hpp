#pragma once

// Specialises the kernels in kernels/ by putting definitions before them. Shapes become constants,
// and scales and other numbers become arguments, so that like layers share a kernel. No text from a
// model goes into a source.

#include <variant>
#include <vector>

#include "backends/opencl/device.hpp"
#include "core/errors.hpp"

namespace dunnock::opencl {

/// Kernels index with 32-bit integers, and may add two indices.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

/// Gives `count`, or throws if it is over kMostElements.
int64_t indexable(int64_t count);

/// How an array is stored. Kernels load the first two as float, and the rest as int.
enum class DeviceType { Float, Half, Char, UChar, Short, Int, Long };

struct Array {
  DeviceType element = DeviceType::Float;
  /// Weights or a table. Otherwise it is one of the schedule's blocks.
  Memory constant{};
  int block = -1;
};

using Argument = std::variant<Array, int32_t, float>;

struct Launch {
  /// For profiles.
  std::string label{};
  /// Lacks only the definition of NAME.
  std::string source{};
  /// An array is two parameters: a buffer and an offset.
  std::vector<Argument> arguments{};
  int64_t groups = 1;
  int64_t group_size = 1;
};

/// The text of kernels/NAME.cl.
std::string_view kernel_text(std::string_view name);

/// One kernel's definitions and arguments. What its functions return are expressions in OpenCL C.
class KernelSource {
 public:
  KernelSource(bool is_float, int width);

  [[nodiscard]] int width() const { return width_; }

  /// `name` may have parameters.
  void define(std::string_view name, std::string_view value);
  void define(std::string_view name, int64_t value) { define(name, std::to_string(value)); }

  std::string integer(int64_t value);
  std::string real(float value);
  /// A pointer to the array's bytes.
  std::string pointer(const Array& array, bool is_written = false);
  std::string load(const Array& array, int width, std::string_view index);
  std::string store(const Array& array, std::string_view index, std::string_view value);

  /// `items` is rounded up to whole work-groups.
  Launch launch(std::string_view kernel, std::string label, int64_t items, int64_t group_size);

 private:
  std::string add_parameter(std::string_view type, Argument argument);

  int width_;
  std::string definitions_;
  std::string removals_;
  std::string parameters_;
  std::vector<Argument> arguments_;
};

struct IndexAxis {
  int64_t size = 1;
  int64_t stride = 0;
};

/// Takes `index` apart along these axes, outermost first, and sums each position times its stride.
std::string strided_index(std::string_view index, const std::vector<IndexAxis>& axes);

}  // namespace dunnock::opencl
