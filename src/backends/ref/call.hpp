#pragma once

// What a reference kernel is given, and the ways to read and write it whatever its types.

#include <span>
#include <vector>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "ops/conversion.hpp"
#include "ops/definition.hpp"

namespace dunnock::ref {

using Reals = std::vector<double>;
using Integers = std::vector<int64_t>;

/// In place of an element's index: there was none to pick.
inline constexpr int64_t kNoElement = -1;

struct KernelCall {
  const ops::Operands& inputs;
  std::span<const TensorInfo> results;
  /// To be filled. An operator that is sized by its data makes its own.
  std::span<Tensor> outputs;

  [[nodiscard]] const TensorInfo& info(size_t input) const { return *inputs[input].info; }
  [[nodiscard]] const Shape& shape(size_t input) const { return inputs[input]->shape; }
  [[nodiscard]] const TensorView& view(size_t input) const { return *inputs[input].values; }
  /// The first output's shape, and its number of elements.
  [[nodiscard]] const Shape& result_shape() const { return results[0].shape; }
  [[nodiscard]] int64_t count() const { return result_shape().element_count(); }

  /// An input's stored values.
  [[nodiscard]] Integers integers(size_t input) const;
  /// An input's real values: by the general rule, if it is quantised with one scale.
  [[nodiscard]] Reals reals(size_t input) const;

  /// These fill the first output: with stored values, or with real ones by the general rule.
  void store(const Integers& values) const { write_integers(values, outputs[0]); }
  void store(Reals values) const;
  /// Fills it with the first input's elements at these indices, rescaled if they are quantised.
  /// kNoElement gives the type's lowest value if `largest` was sought, and otherwise its highest.
  void store_picked(const Integers& indices, bool largest = true) const;
};

/// Kernels work on 64-bit copies, which aren't Buffers. This throws ErrorKind::Limit if two copies
/// of such a tensor would pass the limit on total memory.
void require_room_to_widen(const Shape& shape);

/// Whether the tensor's values are best read as reals, and not as integers.
inline bool is_real(const TensorInfo& info) { return is_float(info.type) || is_quantized(info); }

/// An integer for each element that is the higher, the larger the element is or, if not `largest`,
/// the smaller. NaN is highest either way.
Integers ranks_of(const TensorView& tensor, bool largest = true);

/// For each element of `target`, the index of the element of `source` that is broadcast to it.
Integers broadcast_indices(const Shape& source, const Shape& target);

/// For each element of a box, the sum of its coordinates times the strides.
Integers strided_indices(const Shape& box, std::span<const int64_t> strides);

/// For each element of a quantised tensor's row-major order, which of its scales applies.
class ScaleIndex {
 public:
  explicit ScaleIndex(const TensorInfo& info);
  int64_t operator()(int64_t element) const { return count_ == 1 ? 0 : element / run_ % count_; }
  /// How many elements in a row have the same one.
  [[nodiscard]] int64_t run() const { return run_; }

 private:
  int64_t count_;
  int64_t run_;
};

/// A tensor, seen as `count` lines that run along one axis.
struct Lines {
  Lines(const Shape& shape, int axis);

  [[nodiscard]] int64_t index(int64_t line, int64_t position) const {
    return (line / stride * length + position) * stride + line % stride;
  }

  int64_t length = 0;
  int64_t stride = 0;
  int64_t count = 0;
};

}  // namespace dunnock::ref
