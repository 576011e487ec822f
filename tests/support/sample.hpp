#pragma once

#include <string>
#include <vector>

#include "dunnock/builder.hpp"
#include "support/random.hpp"

namespace dunnock::testing {

/// A network under construction, with random inputs for it.
class Sample : public Random {
 public:
  explicit Sample(uint64_t seed);

  /// A kDynamic dimension changes between runs: to 1 to 3 on the first axis, and 8 to 20 on others.
  /// The same axis has the same size in every input.
  Value input(const TensorInfo& info, double low = -2, double high = 2);
  Value input_of(const Tensor& values, const Quantization& quantization = {});
  Value floats(const Shape& shape) { return input({DataType::Float32, shape}); }
  Value constant(const TensorInfo& info, double low = -2, double high = 2);
  /// An input or a constant.
  Value operand(const TensorInfo& info, double low = -2, double high = 2);
  Value scalar(float value) { return builder.constant(Tensor::of<float>({}, {value})); }
  Value integers(const std::vector<int64_t>& values) { return builder.integers(values); }
  /// An int64 constant of [count, 2].
  Value pairs(const std::vector<int64_t>& values);

  Value add(const Operator& op, const std::vector<Value>& inputs,
            const std::optional<TensorInfo>& result = {}) {
    return builder.add(op, inputs, {.result = result});
  }
  Value unary(op::UnaryKind kind, Value x, float alpha = 0, float beta = 0) {
    return add(op::Unary{kind, alpha, beta}, {x});
  }
  Value binary(op::BinaryKind kind, Value left, Value right) {
    return add(op::Binary{kind}, {left, right});
  }
  Value reshape(Value x, const std::vector<int64_t>& shape) {
    return add(op::Reshape{}, {x, integers(shape)});
  }
  Value transpose(Value x, const std::vector<int64_t>& permutation) {
    return add(op::Transpose{}, {x, integers(permutation)});
  }
  /// A quantisation of its own for a result of x's type, or nothing if x isn't quantised.
  std::optional<TensorInfo> result_like(Value x, double reach = 2);

  /// Adds a Convolution, TransposedConvolution or FullyConnected, with weights of this shape and
  /// mostly a bias, of types that suit x and sizes that keep the result's like those of x.
  Value product(const Operator& op, Value x, const Shape& weights);
  /// Weights for x, which may have a scale for each index of `axis`. Each sum has `depth` terms.
  TensorInfo weights_info(Value x, const Shape& shape, int axis, int64_t depth, bool dynamic);

  void output(Value value);
  [[nodiscard]] Shape shape_of(Value value) const { return builder.info(value).shape; }

  /// The inputs of each run that one session should make.
  [[nodiscard]] std::vector<std::vector<Tensor>> runs() const;

  Builder builder;
  /// Whether inputs are declared with only their last dimension known.
  bool hides_shapes = false;
  /// Whether back ends may leave some of it to `ref`.
  bool may_fall_back = false;
  /// Whether back ends are given it after the passes.
  bool optimize = false;
  /// Whether it is for half precision, and so only for the targets that have that.
  bool fp16 = false;
  double tolerance = 1e-4;

 private:
  Value declare(TensorInfo info);

  std::vector<Shape> dynamic_sizes_;
  std::vector<std::vector<Tensor>> runs_;
  bool changes_shape_ = false;
  int outputs_ = 0;
};

}  // namespace dunnock::testing
