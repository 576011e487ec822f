#pragma once

// What every operator's definition tells the rest of the engine.

#include <span>
#include <string>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops {

/// One input of a node. It refers to an info and a tensor that live elsewhere.
struct Operand {
  const TensorInfo* info = nullptr;    ///< Null if the input is left out.
  const TensorView* values = nullptr;  ///< Null if the values aren't known yet.

  explicit operator bool() const { return info != nullptr; }
  const TensorInfo* operator->() const { return info; }
};

/// A node's inputs. Those past the end read as left out.
class Operands {
 public:
  Operands() = default;
  explicit Operands(std::vector<Operand> operands) : operands_(std::move(operands)) {}

  Operand operator[](size_t index) const { return index < size() ? operands_[index] : Operand{}; }
  [[nodiscard]] size_t size() const { return operands_.size(); }
  [[nodiscard]] auto begin() const { return operands_.begin(); }
  [[nodiscard]] auto end() const { return operands_.end(); }

 private:
  std::vector<Operand> operands_;
};

/// Validates the attributes and inputs as far as they are known, and gives all the outputs.
///
/// Any dimension or rank may be unknown, and the outputs then say as much as follows. With static
/// shapes, and the values of each input that `sizes_output`, they are static too, unless the
/// operator `is_sized_by_data`. Kernels trust whatever passes here, so this is where hostile
/// attributes and sizes are stopped.
///
/// `result` is the first output's type and quantisation, which operators use where those are
/// theirs to choose (Quantize, Bitcast and quantised arithmetic), and others ignore. Without it,
/// quantised arithmetic keeps its first input's. Not for If, Loop, ReadVariable, WriteVariable or
/// Custom, whose outputs the graph works out.
std::vector<TensorInfo> infer(const Operator& op, const Operands& inputs,
                              const TensorInfo* result = nullptr);

/// Such as "Convolution"; for an operator with kinds, the kind, such as "Add" or "MaxPool"; for
/// Custom, its own name.
std::string name_of(const Operator& op);

/// Whether the values of this input, and not just its shape, decide the outputs' shapes or the
/// operator's geometry: Reshape's shape, Reduce's axes, Slice's starts, Resize's region. Such
/// values are always known by the time that a workload is specialised.
bool sizes_output(const Operator& op, size_t input);

/// Whether each element of its one output follows from the same element of each input, once they
/// are broadcast.
bool is_elementwise(const Operator& op);

/// Whether it sums the products of two operands: the convolutions, the fully connected layers and
/// MatMul.
bool is_product(const Operator& op);

/// Whether its inputs are (x, weights, bias?), with the weights' first axis along the outputs: each
/// product but MatMul and PackedFullyConnected.
bool has_weights(const Operator& op);

/// Whether the outputs' shapes are known only once it has run.
bool is_sized_by_data(const Operator& op);

/// Whether its one output is its first input's bytes, unmoved: Reshape, Squeeze, Unsqueeze and
/// Bitcast.
bool is_view(const Operator& op);

/// Whether the runtime itself runs it: If, Loop, ReadVariable and WriteVariable.
bool is_control(const Operator& op);

/// The arithmetic in its definition, for static shapes, where a multiply-add is two operations.
int64_t operation_count(const Operator& op, const Operands& inputs,
                        std::span<const TensorInfo> outputs);

/// The axis as a number from 0 up to `rank`. Throws if it is out of range.
int normalize_axis(int64_t axis, int rank);

/// NumPy's broadcast of two shapes, either of which may be partly or wholly unknown.
Shape broadcast(const Shape& left, const Shape& right);

}  // namespace dunnock::ops
