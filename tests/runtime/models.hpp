#pragma once

#include "dunnock/builder.hpp"
#include "dunnock/dunnock.hpp"

namespace dunnock::testing {

/// Values from -1 to 1 that follow from their places.
inline Tensor wave(const Shape& shape) {
  Tensor tensor(DataType::Float32, shape);
  int index = 0;
  for (float& value : tensor.mutable_values<float>()) {
    value = static_cast<float>(index++ * 37 % 101 - 50) / 50;
  }
  return tensor;
}

inline std::vector<float> floats(const TensorView& tensor) {
  const std::span<const float> values = tensor.values<float>();
  return {values.begin(), values.end()};
}

/// "image", of any batch and size and 16 channels, through three convolutions to "features".
inline Network convolutions() {
  Builder builder;
  const op::Window same{.padding = op::Padding::Same};
  Value x = builder.input("image", {DataType::Float32, {kDynamic, kDynamic, kDynamic, 16}});
  x = builder.add(op::Convolution{same}, {x, builder.constant(wave({16, 3, 3, 16}))}, {"wide"});
  x = builder.add(op::Unary{op::UnaryKind::Clamp, 0, 6}, {x}, {"relu"});
  x = builder.add(op::Convolution{same, 16}, {x, builder.constant(wave({16, 3, 3, 1}))}, {"deep"});
  x = builder.add(op::Convolution{}, {x, builder.constant(wave({8, 1, 1, 16}))}, {"thin"});
  builder.output("features", x);
  return builder.build();
}

/// "next" = "state" + "step", and "difference" = "state" - "step", each of two floats.
inline Network accumulator() {
  Builder builder;
  const Value state = builder.input("state", {DataType::Float32, {2}});
  const Value step = builder.input("step", {DataType::Float32, {2}});
  builder.output("next", builder.add(op::Binary{op::BinaryKind::Add}, {state, step}));
  builder.output("difference", builder.add(op::Binary{op::BinaryKind::Subtract}, {state, step}));
  return builder.build();
}

}  // namespace dunnock::testing
