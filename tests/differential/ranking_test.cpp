#include <algorithm>
#include <limits>

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

/// Often with ties, and with the values that have no plain place in the order.
Tensor awkward_floats(Sample& sample, const Shape& shape) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  Tensor tensor = sample.tensor(Float32, shape);
  const double odd = sample.pick({0.0, 0.01, 0.3, 1.0});
  for (float& value : tensor.mutable_values<float>()) {
    if (!sample.chance(odd)) continue;
    value = sample.pick({0.0F, -0.0F, 1.0F, 1.0F, -1.0F, kInfinity, -kInfinity, kNan, -kNan});
  }
  return tensor;
}

void output_all(Sample& sample, const Operator& op, const std::vector<Value>& inputs) {
  sample.tolerance = 0;
  for (const Value value : sample.builder.add_all(op, inputs)) sample.output(value);
}

TEST(Ranking, ArgReduceOfTiesAndNans) {
  compare_backends(30, [](Sample& sample) {
    const Tensor values =
        awkward_floats(sample, {sample.integer(1, 9), sample.channels(700), sample.pick({1, 3})});
    output_all(sample, op::ArgReduce{1, sample.chance(0.5), false, sample.chance(0.5)},
               {sample.input_of(values)});
  });
}

TEST(Ranking, TopK) {
  compare_backends(250, [](Sample& sample) {
    const int64_t length = sample.chance(0.3) ? sample.integer(2000, 9000) : sample.channels(300);
    const Shape shape{sample.integer(1, length > 300 ? 2 : 30), length, sample.pick({1, 1, 1, 3})};
    const DataType type = sample.pick({Float32, Float32, Float32, Int8, UInt8, Int16, Int32});
    const Tensor values =
        type == Float32 ? awkward_floats(sample, shape) : sample.tensor(type, shape, -1000, 1000);
    if (type == Int32) {
      const std::span<int32_t> integers = values.mutable_values<int32_t>();
      for (int32_t& value : integers) value = sample.pick({value, value, INT32_MIN, INT32_MAX});
      if (sample.chance(0.5)) std::ranges::sort(integers);
    }
    const Value x = sample.input_of(values, sample.info(type, shape).quantization);
    const int64_t kept =
        sample.pick({std::min<int64_t>(length, sample.integer(0, 9)), sample.integer(1, length),
                     std::min<int64_t>(length, 100), length});
    output_all(sample, op::TopK{sample.pick({1, -2}), sample.chance(0.6)},
               {x, sample.integers({kept})});
  });
}

TEST(Ranking, DetectionPostProcess) {
  compare_backends(100, [](Sample& sample) {
    const op::DetectionPostProcess detect{
        .classes = sample.channels(),
        .max_detections = sample.integer(0, 20),
        .max_classes_per_detection = sample.integer(1, 3),
        .detections_per_class = sample.integer(1, 10),
        .per_class_suppression = sample.chance(0.5),
        .score_threshold = sample.pick({-3.0F, 0.0F, 1.0F, 1.9F})};
    const int64_t batch = sample.integer(1, 2);
    const int64_t anchors = sample.integer(0, 80);
    const Tensor scores =
        awkward_floats(sample, {batch, anchors, detect.classes + sample.integer(0, 1)});
    output_all(sample, detect,
               {sample.floats({batch, anchors, sample.pick({4, 6})}), sample.input_of(scores),
                sample.constant({Float32, {anchors, 4}}, 0.1, 1)});
  });
}

}  // namespace
}  // namespace dunnock::testing
