#include "ops/evaluate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/ref/ref.hpp"
#include "core/elements.hpp"
#include "core/types.hpp"

namespace dunnock::ops_test {
namespace {

ops::Operands operands_of(const std::vector<Input>& inputs) {
  std::vector<ops::Operand> operands;
  operands.reserve(inputs.size());
  for (const Input& input : inputs) {
    operands.push_back(
        {input.info ? &*input.info : nullptr, input.tensor ? &*input.tensor : nullptr});
  }
  return ops::Operands(std::move(operands));
}

/// Hides each thing in turn that may be unknown at load. Inference must still accept the node, and
/// claim nothing that the outputs contradict.
void check_partial_inference(const Operator& op, const std::vector<Input>& inputs,
                             const TensorInfo* result, const std::vector<Output>& outputs) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (!inputs[index].info) continue;
    const Shape& whole = inputs[index].info->shape;
    std::vector<Shape> shapes{whole, Shape::unranked(), Shape::dynamic(whole.rank())};
    for (int axis = 0; axis < whole.rank(); ++axis) shapes.emplace_back(whole)[axis] = kDynamic;
    for (const Shape& shape : shapes) {
      std::vector<Input> partial = inputs;
      partial[index].info->shape = shape;
      partial[index].tensor.reset();
      const std::vector<TensorInfo> inferred = ops::infer(op, operands_of(partial), result);
      ASSERT_EQ(inferred.size(), outputs.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        EXPECT_TRUE(compatible(inferred[i].shape, outputs[i].shape))
            << to_string(inferred[i].shape) << ", with input " << index << " as "
            << to_string(shape);
      }
    }
  }
}

}  // namespace

TensorInfo quantized(DataType type, float scale, int32_t zero_point) {
  return {type, {}, {{scale}, {zero_point}}};
}

Input tensor(TensorInfo encoding, const Shape& shape, const Values& values) {
  encoding.shape = shape;
  const Tensor stored(encoding.type, shape);
  write_reals(values, stored);
  return {encoding, stored};
}

Input list(const TensorInfo& encoding, const Values& values) {
  return tensor(encoding, {std::ssize(values)}, values);
}

Input floats(const Shape& shape, const Values& values) { return tensor({Float32}, shape, values); }

Input integers(const Values& values) { return list({Int64}, values); }

Input pairs(const Values& values) { return tensor({Int32}, {std::ssize(values) / 2, 2}, values); }

Input counting(const Shape& shape) {
  Values values(shape.element_count());
  std::iota(values.begin(), values.end(), 0);
  return floats(shape, values);
}

Input unknown(const Shape& shape, DataType type) { return {TensorInfo{type, shape}}; }

std::ostream& operator<<(std::ostream& stream, const Output& output) {
  return stream << to_string(output.shape) << " " << testing::PrintToString(output.values);
}

std::vector<Output> run_all(const Operator& op, const std::vector<Input>& inputs,
                            const Result& result) {
  std::vector<Output> outputs;
  for (const Tensor& output : ref::evaluate(op, operands_of(inputs), result ? &*result : nullptr)) {
    outputs.push_back({output.shape(), read_reals(output)});
  }
  check_partial_inference(op, inputs, result ? &*result : nullptr, outputs);
  return outputs;
}

Output run(const Operator& op, const std::vector<Input>& inputs, const Result& result) {
  return run_all(op, inputs, result).front();
}

Values values_of(const Operator& op, const std::vector<Input>& inputs, const Result& result) {
  return run(op, inputs, result).values;
}

std::string shape_of(const Operator& op, const std::vector<Input>& inputs) {
  return to_string(ops::infer(op, operands_of(inputs)).front().shape);
}

std::string refusal_of(const Operator& op, const std::vector<Input>& inputs, const Result& result) {
  try {
    ops::infer(op, operands_of(inputs), result ? &*result : nullptr);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

testing::AssertionResult near(const Values& found, const Values& wanted, double tolerance) {
  const auto is_near = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
  if (std::ranges::equal(found, wanted, is_near)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "found " << testing::PrintToString(found);
}

}  // namespace dunnock::ops_test
