#pragma once

// What a delegate sees of LiteRT's C interface (tflite/core/c/common.h). Only the order and the
// types of fields have to agree with it. A struct that is only ever pointed to stops at the last
// field that is used.

#include <cstddef>
#include <cstdint>
#include <span>

namespace dunnock::delegate::litert {

static_assert(sizeof(void*) == 8, "32-bit calling conventions don't allow Registration's padding");

enum class Status : int { Ok, Error };

enum class Type : int {
  Float32 = 1,
  Int32,
  UInt8,
  Int64,
  String,
  Bool,
  Int16,
  Complex64,
  Int8,
  Float16,
  Float64,
  Complex128,
  UInt64,
  Resource,
  Variant,
  UInt32,
  UInt16,
  Int4,
  BFloat16,
  Int2,
  UInt4,
};

enum class Allocation : int { Constant = 1, Arena, PersistentArena, Heap, HeapConstant };
enum class QuantizationKind : int { None, Affine };

inline constexpr int kCustomOperator = 32;
inline constexpr int kDelegateOperator = 51;
inline constexpr int kNoBufferHandle = -1;
inline constexpr std::int64_t kAllowsDynamicTensors = 1;

/// A count, and then that many elements. LiteRT makes and frees these with malloc and free.
template <typename T>
struct Array {
  int size;
};
using Integers = Array<int>;

template <typename T>
std::span<const T> elements(const Array<T>* array) {
  static_assert(alignof(T) == alignof(int));
  if (array == nullptr) return {};
  return {reinterpret_cast<const T*>(array + 1), static_cast<std::size_t>(array->size)};
}

struct AffineQuantization {
  const Array<float>* scales;
  const Integers* zero_points;
  int axis;
};

struct SparseLevel {
  int compressed;
  int size;
  const Integers* segments;
  const Integers* indices;
};

struct Sparsity {
  const Integers* order;
  const Integers* blocked_axes;
  const SparseLevel* levels;
  int level_count;
};

struct Context;
struct Delegate;

struct Tensor {
  Type type;
  void* data;
  const Integers* shape;
  float first_scale;
  int first_zero_point;
  Allocation allocation;
  std::size_t bytes;
  const void* mapping;
  const char* name;
  const Delegate* delegate;
  int buffer_handle;
  std::uint8_t is_stale;
  std::uint8_t is_variable;
  QuantizationKind quantization_kind;
  const void* quantization;
  const Sparsity* sparsity;
  const Integers* shape_signature;
};
static_assert(sizeof(Tensor) == 112);

struct Node {
  const Integers* inputs;
  const Integers* outputs;
  const Integers* intermediates;
  const Integers* temporaries;
  void* kernel_data;
  /// A builtin operator's struct, or a delegate's Subset.
  const void* parameters;
  const void* custom_options;
  int custom_options_size;
  const Delegate* delegate;
};

struct Registration {
  void* (*create)(Context*, const char*, std::size_t) = nullptr;
  void (*destroy)(Context*, void* kernel_data) = nullptr;
  Status (*prepare)(Context*, Node*) = nullptr;
  Status (*invoke)(Context*, Node*) = nullptr;
  const char* (*profiling_string)(const Context*, const Node*) = nullptr;
  int code = 0;
  const char* custom_name = nullptr;
  int version = 0;
  /// Each release reads as many further fields as it has, three in 2.4, and 0 turns them off.
  std::uint64_t later_fields[16]{};
};

/// Nodes that can run as one, and the tensors that cross their edge.
struct Subset {
  const Delegate* delegate;
  const Integers* nodes;
  const Integers* inputs;
  const Integers* outputs;
};

struct Delegate {
  void* data = nullptr;
  Status (*prepare)(Context*, Delegate*) = nullptr;
  void* buffer_handle_functions[3]{};
  std::int64_t flags = 0;
  /// As in Registration.
  std::uint64_t later_fields[16]{};
};

/// One subgraph of an interpreter. The functions on nodes work only while a delegate is applied.
struct Context {
  std::size_t tensor_count;
  Status (*get_plan)(Context*, Integers** nodes);
  Tensor* tensors;
  void* subgraph;
  /// Takes ownership of the shape.
  Status (*resize)(Context*, Tensor*, Integers* shape);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const Integers* nodes, Delegate*);
  /// -1 leaves the choice to us, and 0 means 1.
  int threads;
  void* external_context_functions[2];
  bool allows_fp16;
  void* profiler;
  void* microcontroller_functions[5];
  Status (*preview_subsets)(Context*, const Integers* nodes, Subset** subsets, int* count);
};

}  // namespace dunnock::delegate::litert
