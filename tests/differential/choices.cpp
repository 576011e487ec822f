#include "differential/choices.hpp"

#include <algorithm>
#include <limits>

namespace dunnock::testing {

DataType real_type(Sample& sample) {
  using enum DataType;
  return sample.pick({Float32, Float32, Int8, Int8, UInt8, Int16});
}

std::string kernels_of(Sample& sample, std::string_view ends) {
  Session session =
      Model(sample.builder.build(), {.backends = {"cpu"}, .threads = 1, .optimize = false})
          .session();
  std::string names;
  session.observe([&](const WorkloadEvent& event) {
    names += std::string(event.kernel.substr(0, event.kernel.find_first_of(ends))) + " ";
  });
  run(session, sample.runs()[0]);
  return names;
}

DataType byte_type(Sample& sample) { return sample.pick({DataType::Int8, DataType::UInt8}); }

Shape stretchable(Sample& sample, const Shape& shape) {
  if (sample.chance(0.4)) return shape;
  Shape result;
  const int first = sample.chance(0.5) ? 0 : sample.axis(shape.rank() + 1);
  for (int axis = first; axis < shape.rank(); ++axis) {
    result.push_back(sample.chance(0.4) ? 1 : shape[axis]);
  }
  return result;
}

op::Window window_for(Sample& sample, const std::vector<int64_t>& sizes, Shape& input) {
  using enum op::Padding;
  op::Window window{.padding = sample.pick({Explicit, Explicit, Same, Same, SameLower})};
  const bool is_square = sample.chance(0.7);
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    const bool repeats = is_square && axis > 0;
    window.strides.push_back(repeats ? window.strides[0] : sample.pick({1, 1, 1, 2, 2, 3}));
    window.dilations.push_back(repeats ? window.dilations[0] : sample.pick({1, 1, 1, 1, 2, 3}));
    if (window.padding != Explicit) continue;
    const int64_t span = (sizes[axis] - 1) * window.dilations.back() + 1;
    const int64_t most = sample.chance(0.1) ? span + 1 : span / 2;
    const int64_t before = window.pads_before.emplace_back(sample.integer(0, most));
    const int64_t after = window.pads_after.emplace_back(sample.integer(0, most));
    input[axis + 1] = std::max(input[axis + 1], span - before - after);
  }
  return window;
}

Value add_activation(Sample& sample, Value x) {
  using enum op::UnaryKind;
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  if (sample.chance(0.5)) {
    return sample.unary(Clamp, x, sample.pick({0.0F, 0.0F, -1.0F}),
                        sample.pick({kInfinity, 6.0F, 1.0F}));
  }
  const auto kind = sample.pick({Clamp, HardSwish, Silu, Sigmoid, Tanh, LeakyRelu, Gelu});
  return sample.add(op::Unary{kind, 0.125F, 1.5F}, {x}, sample.result_like(x));
}

Value add_convolution(Sample& sample, Value x, int64_t outputs, int64_t size, int64_t stride,
                      int64_t groups) {
  const op::Window window{.strides = {stride, stride}, .padding = op::Padding::Same};
  return sample.product(op::Convolution{window, groups}, x,
                        {outputs, size, size, sample.shape_of(x)[-1] / groups});
}

std::vector<int64_t> LongAxis::pair(int64_t along, int64_t across) const {
  return is_height_ ? std::vector{along, across} : std::vector{across, along};
}

op::Window LongAxis::window(int64_t size) const {
  if (size == 1) return {};
  const int64_t dilation = sample_.pick({1, 1, 1, 2, 5, 40});
  const int64_t padding = (size - 1) * dilation;
  const int64_t before = sample_.chance(0.5) ? padding / 2 : padding;
  return {.strides = pair(sample_.pick({1, 1, 1, 2, 3}), 1),
          .dilations = pair(dilation, 1),
          .pads_before = pair(before, 0),
          .pads_after = pair(padding - before, 0)};
}

Value LongAxis::input(int64_t length, int64_t channels) const {
  const std::vector<int64_t> sides = pair(length, 1);
  const DataType type = sample_.chance(0.6) ? DataType::Float32 : byte_type(sample_);
  return sample_.input(sample_.info(type, {sample_.pick({1, 1, 2}), sides[0], sides[1], channels}));
}

Value LongAxis::convolution(Value x, int64_t outputs, int64_t size, int64_t groups) const {
  const std::vector<int64_t> sides = pair(size, 1);
  return sample_.product(op::Convolution{window(size), groups}, x,
                         {outputs, sides[0], sides[1], sample_.shape_of(x)[-1] / groups});
}

Value LongAxis::pool(Value x, int64_t size) const {
  const op::Pool pool{
      .kind = sample_.up_to(op::PoolKind::Average), .size = pair(size, 1), .window = window(size)};
  return sample_.add(pool, {x}, sample_.result_like(x));
}

}  // namespace dunnock::testing
