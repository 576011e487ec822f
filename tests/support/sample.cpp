#include "support/sample.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::testing {

Sample::Sample(uint64_t seed) : Random(seed), dynamic_sizes_(2), runs_(2) {
  for (Shape& sizes : dynamic_sizes_) {
    sizes.push_back(integer(1, 3));
    while (sizes.rank() < kMaxRank) sizes.push_back(integer(8, 20));
  }
}

Value Sample::declare(TensorInfo info) {
  for (int axis = 0; hides_shapes && axis + 1 < info.shape.rank(); ++axis) {
    info.shape[axis] = kDynamic;
  }
  return builder.input(text("input{}", runs_[0].size()), info);
}

Value Sample::input(const TensorInfo& info, double low, double high) {
  if (info.shape.is_static())
    return input_of(tensor(info.type, info.shape, low, high), info.quantization);
  changes_shape_ = true;
  for (size_t run = 0; run < runs_.size(); ++run) {
    Shape shape = info.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kDynamic) shape[axis] = dynamic_sizes_[run][axis];
    }
    runs_[run].push_back(tensor(info.type, shape, low, high));
  }
  return declare(info);
}

Value Sample::input_of(const Tensor& values, const Quantization& quantization) {
  for (std::vector<Tensor>& run : runs_) run.push_back(values);
  return declare({values.type(), values.shape(), quantization});
}

Value Sample::constant(const TensorInfo& info, double low, double high) {
  return builder.constant(tensor(info.type, info.shape, low, high), info.quantization);
}

Value Sample::operand(const TensorInfo& info, double low, double high) {
  return chance(0.3) ? constant(info, low, high) : input(info, low, high);
}

Value Sample::pairs(const std::vector<int64_t>& values) {
  return builder.constant(Tensor::of({std::ssize(values) / 2, 2}, values));
}

std::optional<TensorInfo> Sample::result_like(Value x, double reach) {
  const TensorInfo given = builder.info(x);
  if (!is_quantized(given)) return std::nullopt;
  return chance(0.2) ? given : quantized(given.type, {}, reach);
}

TensorInfo Sample::weights_info(Value x, const Shape& shape, int axis, int64_t depth,
                                bool dynamic) {
  const TensorInfo given = builder.info(x);
  if (!is_quantized(given) && !dynamic) return {given.type, shape};
  const double reach = 1.5 / std::sqrt(static_cast<double>(depth + 1));
  const bool is_asymmetric = is_8_bit(given.type) ? chance(0.35) : dynamic && chance(0.2);
  if (is_asymmetric) return quantized(chance(0.7) ? DataType::UInt8 : DataType::Int8, shape, reach);
  TensorInfo weights{DataType::Int8, shape};
  const int64_t scales = shape[axis] > 1 && chance(0.6) ? shape[axis] : 1;
  for (int64_t i = 0; i < scales; ++i) {
    weights.quantization.scales.push_back(
        quantized(weights.type, {}, reach).quantization.scales[0]);
  }
  weights.quantization.zero_points.resize(scales);
  weights.quantization.axis = scales > 1 ? axis : 0;
  return weights;
}

Value Sample::product(const Operator& op, Value x, const Shape& weights) {
  auto kind = op::DynamicQuantization::None;
  if (const auto* convolution = std::get_if<op::Convolution>(&op)) {
    kind = convolution->dynamic_quantization;
  } else if (const auto* connected = std::get_if<op::FullyConnected>(&op)) {
    kind = connected->dynamic_quantization;
  }
  const int64_t depth = dunnock::product(weights, 1, weights.rank());
  const TensorInfo given = builder.info(x);
  const TensorInfo stored =
      weights_info(x, weights, 0, depth, kind != op::DynamicQuantization::None);
  double reach = 1.5 / std::sqrt(static_cast<double>(depth + 1));
  std::vector<Value> inputs{x, constant(stored, -reach, reach)};
  if (chance(0.8)) {
    DataType type = given.type;
    reach = 0.5;
    if (is_quantized(given)) {
      type = is_8_bit(given.type) ? DataType::Int32 : pick({DataType::Int64, DataType::Int32});
      reach /= given.quantization.scales[0] * stored.quantization.scales[0];
    }
    inputs.push_back(constant({type, {weights[0]}}, -reach, reach));
  }
  return add(op, inputs, result_like(x));
}

void Sample::output(Value value) { builder.output(text("output{}", outputs_++), value); }

std::vector<std::vector<Tensor>> Sample::runs() const {
  // Going back to the first shapes uses a plan that the session has kept.
  return changes_shape_ ? std::vector{runs_[0], runs_[1], runs_[0]} : std::vector(1, runs_[0]);
}

}  // namespace dunnock::testing
