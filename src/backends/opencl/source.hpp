#pragma once

// Specialises the kernels in kernels/ by putting definitions before them. Those hold only what
// changes a kernel's code: types, tiles and fused operators. Sizes and scales are arguments, so
// that layers and shapes share a kernel. No text from a model goes into a source.

#include <array>
#include <vector>

#include "backends/opencl/device.hpp"
#include "core/errors.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::opencl {

/// Kernels index with 32-bit integers, and may add two indices.
inline constexpr int64_t kMostElements = int64_t{1} << 30;

/// Gives `count`, or throws if it is over kMostElements.
int64_t indexable(int64_t count);

/// How an array is stored. Kernels load the first two as float, the last as long, and the rest as
/// int.
enum class DeviceType { Float, Half, Char, UChar, Short, UShort, Int, Long };

/// A type that kernels only move is stored as an integer of its size.
DeviceType element_of(DataType type);
int64_t size_of(DeviceType element);
std::string_view name_of(DeviceType element);
/// The type that it is loaded as.
std::string_view number_of(DeviceType element);

struct Array {
  /// The block in which kernels report an index that is out of range.
  static constexpr int kFaults = -1;
  /// Those from this one down are a layer's own.
  static constexpr int kFirstScratch = -2;

  DeviceType element = DeviceType::Float;
  /// Weights or a table. Otherwise it is in a block, which is most often named by a Value.
  Memory constant{};
  int block = kFaults;
};

/// An array starts at a multiple of this many bytes in its buffer, and its offset counts those.
inline constexpr int64_t kOffsetUnit = 16;

/// A kernel's numbers go to it in vectors.
using Numbers = std::array<int32_t, 16>;

struct Program;

struct Launch {
  struct Argument {
    Array array;
    /// Which of the numbers is its offset. An image has none.
    int offset = -1;
  };

  /// For profiles.
  std::string label{};
  /// Its definitions, and the names of its files. The Compiler replaces it with the program.
  std::string source{};
  const Program* program = nullptr;
  /// The kernel's parameters are the arrays' buffers, and then the numbers.
  std::vector<Argument> arrays{};
  std::vector<Numbers> numbers{};
  int64_t groups = 1;
  int64_t group_size = 1;
};

/// The registers that a launch's source asks for, or 0.
int registers_of(const std::string& source);
/// A launch's source, with the text of each file in place of its name.
std::string with_files(std::string_view source);

/// One kernel's definitions and arguments. What its functions return are expressions in OpenCL C.
class KernelSource {
 public:
  /// `number` is the type that it computes in.
  KernelSource(std::string_view number, int width);

  [[nodiscard]] int width() const { return width_; }

  /// `name` may have parameters.
  void define(std::string_view name, std::string_view value);
  void define(std::string_view name, int64_t value) { define(name, std::to_string(value)); }
  /// Adds kernels/FILE.cl, unless it is there.
  void include(std::string_view file);

  std::string integer(int64_t value);
  std::string real(float value);
  /// What `quotient` and `modulo` take. A size of 0 is taken as 1.
  std::string size(int64_t value);
  /// A pointer to the array's bytes.
  std::string pointer(const Array& array, bool is_written = false);
  std::string image(const Memory& image);
  std::string load(const Array& array, int width, std::string_view index);
  std::string store(const Array& array, std::string_view index, std::string_view value);

  /// An item should have about so many registers. Left to itself, NVIDIA's compiler saves them by
  /// moving loads down to their uses, so that each then waits in turn.
  void ask_for_registers(int64_t count) { registers_ = count; }

  /// `items` is rounded up to whole work-groups.
  Launch launch(std::string_view file, std::string label, int64_t items, int64_t group_size);

 private:
  int width_;
  std::string definitions_;
  std::string files_;
  std::string parameters_;
  Launch launch_;
  int count_ = 0;
  int64_t registers_ = 0;
};

/// Loads an array that may not be there. The kernel is the same either way, given its likely type.
std::string optional_load(KernelSource& source, const Array* array, DeviceType likely, int width,
                          std::string_view index, std::string_view otherwise);
/// A load through a pointer that KernelSource has given.
std::string load_from(DeviceType element, int width, std::string_view pointer,
                      std::string_view index);

/// Neighbouring axes that are indexed as one.
struct IndexAxis {
  int64_t size = 1;
  int64_t stride = 0;
  /// Whether the stride is 0, or 1, whatever the shapes are. The code follows only from these.
  bool repeats = false;
  bool is_dense = false;
};

/// Takes `index` apart along these axes, outermost first, and sums each position times its stride.
std::string strided_index(KernelSource& source, std::string_view index,
                          const std::vector<IndexAxis>& axes);

}  // namespace dunnock::opencl
