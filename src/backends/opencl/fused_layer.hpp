#pragma once

// A layer is one node, and the elementwise nodes that are fused after it.

#include "backends/opencl/subgraph.hpp"
#include "core/types.hpp"
#include "ops/attention.hpp"
#include "ops/window.hpp"

namespace dunnock::opencl {

struct Likeness;

/// One layer's launches, for one set of its shapes.
struct Dispatch {
  struct Scratch {
    int64_t bytes = 0;
    /// Whether the host reads it after the run.
    bool is_exported = false;
  };

  /// What an Attention with a past leaves for the host, as places in `scratch`.
  struct Extension {
    ops::AttentionSizes sizes;
    int offsets = 0;
    /// The new keys and values, each if it grows in place.
    std::array<int, 2> rows{-1, -1};
  };

  /// Ascending.
  std::vector<int> nodes{};
  int head = 0;
  std::vector<Launch> launches{};
  std::vector<Scratch> scratch{};
  std::optional<Extension> extension{};
  /// How many kernels it chooses among as its shapes change.
  int variants = 1;
  /// Whether a kernel is told which node to blame for a fault.
  bool names_its_head = false;
  std::shared_ptr<const Likeness> likeness{};
  /// The shapes that it holds for, and its choice.
  std::string key{};
  int64_t operations = 0;
  int64_t bytes = 0;
};

struct FusedLayer {
  const Subgraph& subgraph;
  const Specialization& shapes;
  const ir::Node& node;
  Dispatch& dispatch;
  /// Each reads the result of the one before, or is a view of it.
  std::vector<const ir::Node*> fused{};
  /// The first of the nodes that would make a product's input, if the product does them as it
  /// loads.
  const ir::Node* prologue = nullptr;
  /// A product's packed weights.
  const Weights* weights = nullptr;
  /// 0 for the default, or else one of tuning's.
  int choice = 0;
  /// Which of the dispatch's variants to write, or -1 for the one that suits the shapes.
  int variant = -1;
  /// A power of two.
  int64_t largest_group = 1;

  [[nodiscard]] const Device& device() const { return subgraph.engine->device; }
  [[nodiscard]] const Profile& profile() const { return device().profile(); }
  [[nodiscard]] bool has_input(size_t index) const { return node.input(index) != Value::None; }
  [[nodiscard]] const TensorInfo& input(size_t index) const {
    return shapes.info(node.inputs[index]);
  }
  [[nodiscard]] const Array& array_of(Value value) const { return subgraph.arrays.at(value); }
  [[nodiscard]] const Array& array(size_t index) const { return array_of(node.inputs[index]); }
  [[nodiscard]] const TensorInfo& result() const { return shapes.info(node.outputs[0]); }
  [[nodiscard]] bool is_float() const { return dunnock::is_float(input(0).type); }
  /// The type that the first input is loaded as.
  [[nodiscard]] std::string_view number() const { return number_of(element_of(input(0).type)); }

  /// What the graph says of a shape. A kernel's code follows from this, so that it serves them all.
  [[nodiscard]] const Shape& declared(Value value) const {
    const Shape& shape = subgraph.graph[value].info.shape;
    return shape.has_rank() ? shape : shapes.info(value).shape;
  }
  /// Whether a value's last axis is always a multiple of 4.
  [[nodiscard]] bool has_fours(Value value) const {
    return declared(value).rank() > 0 && declared(value)[-1] % 4 == 0;
  }
  /// 4 if its results and its fused operators allow it, and otherwise 1.
  [[nodiscard]] int width() const;
  /// For a kernel whose items are independent.
  [[nodiscard]] int64_t group_size() const;

  template <typename T>
  [[nodiscard]] Array table(const std::vector<T>& values) const {
    return {std::is_same_v<T, float> ? DeviceType::Float : DeviceType::Int,
            device().upload(std::as_bytes(std::span(values)))};
  }
  /// Memory for the layer's own use.
  [[nodiscard]] Array scratch(DeviceType element, int64_t count, bool is_exported = false) const;
  void add(Launch launch) const { dispatch.launches.push_back(std::move(launch)); }
};

/// How many elements apart the results of sibling products lie, in the block of the first.
inline int64_t sibling_stride(int64_t count) { return round_up(count, 64); }

// fused_layer.cpp

/// Adds the layer's launches to its dispatch.
void write_layer(const FusedLayer& layer);
/// How many choices tuning has for a layer, with the default.
int count_choices(const Device& device);
/// Defines `macro(i)`, which loads from one of the node's inputs, and subtracts any zero point.
void define_input(const FusedLayer& layer, KernelSource& source, std::string_view macro,
                  size_t input, int width);
/// Element `i` of one of the node's inputs, as the int2 of kernels/indices.cl.
std::string load_index(const FusedLayer& layer, KernelSource& source, size_t input,
                       std::string_view i);
/// The last two arguments of `checked_index` and its like.
std::string fault_arguments(const FusedLayer& layer, KernelSource& source);
/// Where element `at` of `result` reads an operand that is broadcast to it.
std::string broadcast_index(const FusedLayer& layer, KernelSource& source, Value operand,
                            Value result, std::string_view at = "at");
/// Loads WIDTH of those, or one if they are all the same.
std::string broadcast_load(const FusedLayer& layer, KernelSource& source, Value operand,
                           Value result);
/// Whether that reads the operand's own element `at`.
bool is_whole(const FusedLayer& layer, Value operand, Value result);
/// Launches a kernel that has COUNT independent items.
void launch_items(const FusedLayer& layer, KernelSource& source, std::string_view file,
                  std::string label, int64_t items);
/// Launches FINISH alone, for all the result.
void launch_finish(const FusedLayer& layer, KernelSource& source, std::string label);

// elementwise.cpp. Expressions may use `at`, the index of the first output that is being finished.

/// Whether a kernel can do it on four elements at once.
bool has_vector_form(const ir::Graph& graph, const ir::Node& node);
/// The stored result for an integer sum.
std::string requantized(const FusedLayer& layer, KernelSource& source, std::string_view sum,
                        std::string_view scale);
/// Defines FINISH. `result` is the node's stored result, from the `value` that the kernel gives.
void define_finish(const FusedLayer& layer, KernelSource& source, const std::string& result);
void write_elementwise(const FusedLayer& layer);

// product_finish.cpp

/// Defines FINISH for a sum, whose bias is at `channel`. `figures` are those of
/// kernels/dynamic_quantization.cl for its row, if it has any.
void define_product_finish(const FusedLayer& layer, KernelSource& source,
                           const std::string& figures = "");

// products.cpp

void write_product(const FusedLayer& layer);
/// Whether the product can do this node as it loads its first input.
bool is_prologue(const Subgraph& subgraph, const Specialization& shapes, int product,
                 const ir::Node& before);

// windows.cpp

ops::WindowGeometry geometry_of(const FusedLayer& layer);
/// Defines what kernels/geometry.cl needs.
void define_geometry(KernelSource& source, const ops::WindowGeometry& geometry, int axes,
                     bool transposed);
void write_depthwise(const FusedLayer& layer);
void write_operator(const FusedLayer& layer, const op::Pool& op);

// sampling.cpp

void write_operator(const FusedLayer& layer, const op::Resize& op);
void write_operator(const FusedLayer& layer, const op::GridSample& op);

// lines.cpp

/// Defines NEUTRAL and FINISH for a maximum or a minimum, and gives what combines two values.
std::string_view define_extreme(const FusedLayer& layer, KernelSource& source, bool largest);
void write_operator(const FusedLayer& layer, const op::Reduce& op);
void write_operator(const FusedLayer& layer, const op::ArgReduce& op);
void write_operator(const FusedLayer& layer, const op::TopK& op);
void write_operator(const FusedLayer& layer, const op::CumulativeSum& op);
void write_operator(const FusedLayer& layer, const op::Softmax& op);
void write_operator(const FusedLayer& layer, const op::LayerNormalization& op);
void write_operator(const FusedLayer& layer, const op::LocalResponseNormalization& op);
/// Does a product's prologue, less its scale and bias, and gives the result.
Array normalize_rows(const FusedLayer& layer);
/// Quantises a FullyConnected's input, and gives its signed bytes and each row's figures.
std::pair<Array, Array> quantize_rows(const FusedLayer& layer, op::DynamicQuantization kind);

// movement.cpp

void write_rearrangement(const FusedLayer& layer);

// indexing.cpp

void write_operator(const FusedLayer& layer, const op::Gather& op);
void write_operator(const FusedLayer& layer, const op::GatherElements& op);
void write_operator(const FusedLayer& layer, const op::GatherNd& op);
void write_operator(const FusedLayer& layer, const op::ScatterElements& op);
void write_operator(const FusedLayer& layer, const op::ScatterNd& op);

// attention.cpp

int count_attention_tiles(const Profile& profile);
void write_operator(const FusedLayer& layer, const op::Attention& op);
void write_operator(const FusedLayer& layer, const op::Rotary& op);

/// Whether an operator has one of the functions above.
template <typename Op>
concept HasWriter = requires(const FusedLayer& layer, const Op& op) {
  write_operator(layer, op);
};

}  // namespace dunnock::opencl
