#include "support/tensors.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::testing {
namespace {

using ::testing::AssertionFailure;
using ::testing::AssertionResult;
using ::testing::AssertionSuccess;

std::string position(const Shape& shape, int64_t index) {
  Shape found = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    found[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return to_string(found);
}

/// `differs` takes an element's index.
AssertionResult compare(const TensorView& found, const TensorView& expected,
                        const std::function<bool(size_t)>& differs) {
  if (found.type() != expected.type() || found.shape() != expected.shape()) {
    return AssertionFailure() << text("found {}{}, but expected {}{}", to_string(found.type()),
                                      to_string(found.shape()), to_string(expected.type()),
                                      to_string(expected.shape()));
  }
  if (std::ranges::equal(found.bytes(), expected.bytes())) return AssertionSuccess();
  std::vector<int64_t> wrong;
  const int64_t count = found.shape().element_count();
  for (int64_t i = 0; i < count; ++i) {
    if (differs(i)) wrong.push_back(i);
  }
  if (wrong.empty()) return AssertionSuccess();
  return AssertionFailure() << text("{} of {} elements differ; the first, at {}, is {}, not {}",
                                    wrong.size(), count, position(found.shape(), wrong[0]),
                                    read_reals(found)[wrong[0]], read_reals(expected)[wrong[0]]);
}

}  // namespace

AssertionResult identical(const TensorView& found, const TensorView& expected) {
  const size_t size = size_of(found.type());
  return compare(found, expected, [&](size_t i) {
    return !std::ranges::equal(found.bytes().subspan(i * size, size),
                               expected.bytes().subspan(i * size, size));
  });
}

AssertionResult close(const TensorView& found, const TensorView& expected, double tolerance) {
  if (!is_float(expected.type())) return identical(found, expected);
  const std::vector<double> values = read_reals(found);
  const std::vector<double> wanted = read_reals(expected);
  double typical = 0;
  for (const double value : wanted) typical += std::isfinite(value) ? std::abs(value) : 0;
  // A few results that cancel to nearly nothing say little of their operands' size.
  typical = std::clamp(typical / static_cast<double>(wanted.size() + 1), 0.05, 10.0);
  return compare(found, expected, [&](size_t i) {
    if (std::isnan(wanted[i])) return !std::isnan(values[i]);
    if (std::isinf(wanted[i])) return values[i] != wanted[i];
    const double error = std::abs(values[i] - wanted[i]);
    return std::isnan(error) || error > tolerance * (std::abs(wanted[i]) + typical);
  });
}

Tensors run(Session& session, const std::vector<Tensor>& inputs) {
  return session.run(std::vector<Input>(inputs.begin(), inputs.end()));
}

Tensors run(const Network& network, const std::vector<Tensor>& inputs, const Options& options) {
  Session session = Model(network, options).session();
  return run(session, inputs);
}

void keep_device_open() {
  static const Model* const held = [] {
    Builder builder;
    builder.output("y", builder.input("x", {DataType::Float32, {1}}));
    return new Model(builder.build(), {.backends = {"opencl"}, .threads = 1});
  }();
  std::ignore = held;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace dunnock::testing
