#pragma once

// Runs one operator's definition and reference kernel on values that are written out in a test.

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "dunnock/error.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops_test {

using Values = std::vector<double>;
using enum DataType;

/// The default is an input that is left out.
struct Input {
  std::optional<TensorInfo> info{};
  std::optional<Tensor> tensor{};
};

TensorInfo quantized(DataType type, float scale, std::int32_t zero_point = 0);

/// Stored values, with the type and quantisation of `encoding`.
Input tensor(TensorInfo encoding, const Shape& shape, const Values& values);
Input list(const TensorInfo& encoding, const Values& values);
Input floats(const Shape& shape, const Values& values);
Input integers(const Values& values);
/// An int32 input of [count, 2].
Input pairs(const Values& values);
/// A float32 tensor of 0, 1, 2 and so on.
Input counting(const Shape& shape);
/// An input whose values aren't known.
Input unknown(const Shape& shape, DataType type = Float32);

struct Output {
  Shape shape{};
  Values values{};  ///< As stored.

  bool operator==(const Output& other) const = default;
};
std::ostream& operator<<(std::ostream& stream, const Output& output);

using Result = std::optional<TensorInfo>;

/// These also check the node's inference with parts of its inputs unknown.
std::vector<Output> run_all(const Operator& op, const std::vector<Input>& inputs,
                            const Result& result = {});
Output run(const Operator& op, const std::vector<Input>& inputs, const Result& result = {});
Values values_of(const Operator& op, const std::vector<Input>& inputs, const Result& result = {});

/// The first output's inferred shape, as text.
std::string shape_of(const Operator& op, const std::vector<Input>& inputs);

/// The message with which inference refuses the node, or "accepted".
std::string refusal_of(const Operator& op, const std::vector<Input>& inputs,
                       const Result& result = {});

testing::AssertionResult near(const Values& found, const Values& wanted, double tolerance = 1e-6);

}  // namespace dunnock::ops_test
