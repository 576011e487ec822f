#pragma once

// A layer is one node, and the elementwise nodes that are fused after it.

#include <unordered_map>

#include "backends/backend.hpp"
#include "backends/opencl/source.hpp"
#include "backends/opencl/tiling.hpp"
#include "core/types.hpp"
#include "ops/window.hpp"

namespace dunnock::opencl {

using Arrays = std::unordered_map<Value, Array>;

struct FusedLayer {
  const Device& device;
  const Specialization& shapes;
  const Arrays& arrays;
  const ir::Node& node;
  /// Each reads the result of the one before, and has its shape.
  std::vector<const ir::Node*> fused;
  /// A product's packed weights.
  const Array* weights;
  Preference preference;

  [[nodiscard]] const TensorInfo& input(size_t index) const {
    return shapes.info(node.inputs[index]);
  }
  [[nodiscard]] const Array& array(size_t index) const { return arrays.at(node.inputs[index]); }
  [[nodiscard]] const TensorInfo& result() const { return shapes.info(node.outputs[0]); }
  [[nodiscard]] bool is_float() const { return input(0).type == DataType::Float32; }
  /// 4 if the result's last axis allows it, and otherwise 1.
  [[nodiscard]] int width() const {
    return result().shape.rank() > 0 && result().shape[-1] % 4 == 0 ? 4 : 1;
  }

  template <typename T>
  [[nodiscard]] Array table(const std::vector<T>& values) const {
    return {std::is_same_v<T, float> ? DeviceType::Float : DeviceType::Int,
            device.upload(std::as_bytes(std::span(values)))};
  }
};

// elementwise.cpp. Expressions may use `at`, the index of the first output that is being finished.

/// Defines `macro(i)`, which loads from one of the node's inputs, and subtracts any zero point.
void define_input(const FusedLayer& layer, KernelSource& source, std::string_view macro,
                  size_t input, int width);
/// An array of this shape, broadcast to the result.
std::string broadcast_load(const FusedLayer& layer, KernelSource& source, const Array& array,
                           const Shape& shape);
/// The stored result for an integer sum.
std::string requantized(const FusedLayer& layer, KernelSource& source, std::string_view sum,
                        std::string_view scale);
/// Defines FINISH. `result` is the node's stored result, from the `value` that the kernel gives.
void define_finish(const FusedLayer& layer, KernelSource& source, const std::string& result);
/// Launches a kernel that has an item for each WIDTH of the result's COUNT elements.
Launch launch_over_result(const FusedLayer& layer, KernelSource& source, std::string_view kernel,
                          std::string label);
Launch write_elementwise(const FusedLayer& layer);

// products.cpp

/// These two are for a node that ops::has_weights.
Array pack_weights(const Device& device, const ir::Graph& graph, const ir::Node& node, bool halves,
                   Team& team);
Launch write_product(const FusedLayer& layer);
Launch write_matmul(const FusedLayer& layer, const op::MatMul& op);

// windows.cpp

/// Defines AXES and TAPS, and gives the latter.
int64_t define_window(KernelSource& source, const ops::WindowGeometry& geometry, bool transposed);
/// Launches window.cl, once X, NEUTRAL, TAKE and FINISH are defined.
Launch launch_window(const FusedLayer& layer, KernelSource& source,
                     const ops::WindowGeometry& geometry, std::string label);
Launch write_pool(const FusedLayer& layer, const op::Pool& op);
Launch write_resize(const FusedLayer& layer, const op::Resize& op);

// lines.cpp

/// Defines NEUTRAL and TAKE(total, x) for a maximum or a minimum.
void define_extreme(const FusedLayer& layer, KernelSource& source, bool largest);
Launch write_reduce(const FusedLayer& layer, const op::Reduce& op);
Launch write_softmax(const FusedLayer& layer, const op::Softmax& op);
Launch write_normalization(const FusedLayer& layer, const op::LayerNormalization& op);
Launch write_normalization(const FusedLayer& layer, const op::LocalResponseNormalization& op);

// movement.cpp

/// Nothing is fused after these.
std::vector<Launch> write_rearrangement(const FusedLayer& layer);
Launch write_gather(const FusedLayer& layer, const op::Gather& op);

}  // namespace dunnock::opencl
