#include <algorithm>

#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

TEST(Reductions, Reduce) {
  compare_backends(300, [](Sample& sample) {
    using enum op::ReduceKind;
    const DataType type =
        sample.chance(0.2) ? sample.pick({Int32, Int64, Bool}) : real_type(sample);
    const TensorInfo info = sample.info(type, sample.shape(1 + sample.axis(5)));
    op::Reduce reduce{sample.up_to(is_quantized(info) ? Min : Product), sample.chance(0.5)};
    if (type == Bool) reduce.kind = sample.pick({Max, Min});
    std::vector<int64_t> axes(sample.integer(0, info.shape.rank()));
    for (int64_t& axis : axes) axis = sample.signed_axis(info.shape.rank());
    // Floats of one sign don't cancel, and those near 1 have a product that is in range.
    const Value x = type == Float32 ? sample.input(info, reduce.kind == Product ? 0.99 : -0.2, 1.01)
                                    : sample.input(info, -1000, 1000);
    sample.tolerance = reduce.kind == Product ? 1e-3 : 1e-4;
    const auto result = sample.result_like(x, reduce.kind == Sum ? 20 : 2);
    sample.output(sample.add(reduce, {x, sample.integers(axes)}, result));
  });
}

TEST(Reductions, ArgReduce) {
  compare_backends(80, [](Sample& sample) {
    const Shape shape = sample.shape(1 + sample.axis(4), false);
    const DataType type = sample.chance(0.3) ? Int32 : real_type(sample);
    const op::ArgReduce reduce{sample.signed_axis(shape.rank()), sample.chance(0.5),
                               sample.chance(0.5), sample.chance(0.5)};
    sample.output(sample.add(reduce, {sample.input(sample.info(type, shape))}));
  });
}

TEST(Reductions, CumulativeSum) {
  compare_backends(20, [](Sample& sample) {
    const Shape shape = sample.shape(1 + sample.axis(3));
    const Value x =
        sample.input({sample.pick({Float32, Float32, Int8, Int32, Int64}), shape}, 0, 100);
    sample.may_fall_back = true;
    sample.output(sample.add(op::CumulativeSum{sample.chance(0.5), sample.chance(0.5)},
                             {x, sample.integers({sample.signed_axis(shape.rank())})}));
  });
}

TEST(Windows, GridSample) {
  compare_backends(30, [](Sample& sample) {
    const op::GridSample op{sample.up_to(op::Interpolation::Linear),
                            sample.up_to(op::GridPadding::Reflection), sample.chance(0.5)};
    const Shape image{sample.integer(1, 2), sample.integer(1, 9), sample.integer(1, 9),
                      sample.channels(12)};
    const Value grid = sample.input({Float32, {image[0], sample.integer(1, 7), 5, 2}}, -2.5, 2.5);
    sample.may_fall_back = true;
    sample.output(sample.add(op, {sample.floats(image), grid}));
  });
}

TEST(Reductions, Softmax) {
  compare_backends(150, [](Sample& sample) {
    const double reach = sample.pick({1, 8, 100});
    const DataType type = sample.chance(0.05) ? Int16 : sample.pick({Float32, Int8, UInt8});
    const TensorInfo info = sample.info(type, sample.shape(1 + sample.axis(4)), reach);
    const op::Softmax softmax{sample.chance(0.5) ? -1 : sample.signed_axis(info.shape.rank()),
                              sample.pick({1.0F, 1.0F, 0.3F, 2.0F}),
                              type == Float32 && sample.chance(0.3)};
    const Value x = sample.input(info, -reach, reach);
    std::optional<TensorInfo> result = sample.result_like(x, 1);
    if (is_8_bit(type) && sample.chance(0.7)) {
      result = {type, {}, {{1.0F / 256}, {static_cast<int32_t>(range_of(type).low)}}};
    }
    sample.output(sample.add(softmax, {x}, result));
  });
}

TEST(Reductions, LayerNormalization) {
  compare_backends(100, [](Sample& sample) {
    const Shape shape = sample.shape(1 + sample.axis(4));
    const int axis = sample.chance(0.6) ? shape.rank() - 1 : sample.axis(shape.rank());
    const double centre = sample.pick({0, 0, 5});
    std::vector<Value> inputs{sample.input({Float32, shape}, centre - 2, centre + 2)};
    while (inputs.size() < 3) {
      const Shape own = sample.chance(0.7) ? Shape(std::span(shape.begin() + axis, shape.end()))
                                           : stretchable(sample, shape);
      inputs.push_back(sample.chance(0.3) ? Value::None : sample.operand({Float32, own}));
    }
    sample.output(sample.add(op::LayerNormalization{axis, 1e-3F, sample.chance(0.7)}, inputs));
  });
}

/// Of a channels-last tensor, as the passes leave it.
void add_instance_normalization(Sample& sample) {
  const int64_t groups = sample.pick({0, 0, 1, 4});
  const int64_t channels = groups == 0 ? 7 + sample.channels() : 4 * sample.integer(2, 9);
  const Shape shape{sample.pick({1, 2}), sample.pick({1, 3, 40}), sample.integer(2, 30), channels};
  const double centre = sample.pick({0, 0, 20});
  Value x = sample.transpose(sample.input({Float32, shape}, centre - 2, centre + 2), {0, 3, 1, 2});
  if (groups > 0) x = sample.reshape(x, {shape[0], groups, -1});
  x = sample.add(op::LayerNormalization{2, 1e-2F}, {x});
  if (groups > 0) x = sample.reshape(x, {shape[0], channels, shape[1], shape[2]});
  sample.output(sample.transpose(x, {0, 2, 3, 1}));
}

TEST(Reductions, InstanceNormalization) {
  compare_backends(30, [](Sample& sample) {
    sample.hides_shapes = sample.chance(0.3);
    add_instance_normalization(sample);
  });
  for (uint64_t seed = 1; seed <= 6; ++seed) {
    Sample sample(seed);
    add_instance_normalization(sample);
    EXPECT_EQ(kernels_of(sample), "normalize ") << seed;
  }
}

TEST(Windows, Pool) {
  compare_backends(250, [](Sample& sample) {
    const int axes = sample.pick({1, 2, 2, 2, 2, 3});
    op::Pool pool{sample.up_to(op::PoolKind::Average)};
    Shape shape{sample.pick({1, 1, 1, 2, 3})};
    const bool is_global = sample.chance(0.1);
    for (int axis = 0; axis < axes; ++axis) {
      shape.push_back(sample.integer(1, axes == 3 ? 5 : 20));
      pool.size.push_back(is_global ? shape[-1] : sample.pick({1, 2, 2, 3, 3, axes == 3 ? 2 : 5}));
    }
    shape.push_back(sample.channels(axes == 1 ? 100 : 40));
    if (!is_global) pool.window = window_for(sample, pool.size, shape);
    pool.ceil_mode = sample.chance(0.3);
    pool.count_padding = sample.chance(0.4);
    pool.rounding = sample.up_to(op::Rounding::TiesAway);
    sample.hides_shapes = sample.chance(0.1);
    const Value x = sample.input(sample.info(real_type(sample), shape));
    sample.output(sample.add(pool, {x}, sample.result_like(x)));
  });
}

TEST(Windows, PoolLargerThanItsInput) {
  compare_backends(40, [](Sample& sample) {
    const op::Pool pool{.kind = sample.up_to(op::PoolKind::Average),
                        .size = {4, 3},
                        .window = {.strides = {4, 2}},
                        .count_padding = sample.chance(0.5),
                        .keep_first = true};
    const Shape shape{1, sample.integer(1, 3), sample.integer(2, 9), sample.channels(40)};
    const Value x = sample.input(sample.info(real_type(sample), shape));
    sample.output(sample.add(pool, {x}, sample.result_like(x)));
  });
}

TEST(Windows, Resize) {
  compare_backends(200, [](Sample& sample) {
    op::Resize resize{.axes = sample.pick<std::vector<int>>({{1, 2}, {1, 2}, {2, 3}, {-2}, {2, 0}}),
                      .interpolation = sample.up_to(op::Interpolation::Linear),
                      .coordinates = sample.up_to(op::Coordinates::Asymmetric),
                      .rounding = sample.up_to(op::NearestRounding::Ceil)};
    const Shape shape{sample.integer(1, 2), sample.integer(1, 12), sample.integer(1, 12),
                      sample.channels(40)};
    std::vector<int64_t> sizes;
    std::vector<float> scales;
    for (const int axis : resize.axes) {
      sizes.push_back(sample.chance(0.4) ? 2 * shape[axis] : sample.integer(1, 25));
      scales.push_back(sample.pick({1.0F, 2.0F, 1.5F, 3.0F, shape[axis] > 1 ? 0.6F : 2.0F}));
    }
    const Value x = sample.input(sample.info(sample.pick({Float32, Int8, UInt8}), shape));
    std::vector<Value> inputs{x, sample.integers(sizes)};
    if (sample.chance(0.3)) {
      inputs = {x, Value::None, sample.builder.constant(Tensor::of({std::ssize(scales)}, scales))};
    }
    sample.output(sample.add(resize, inputs, sample.result_like(x)));
  });
}

}  // namespace
}  // namespace dunnock::testing
