#include <algorithm>

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;

TensorInfo any_info(Sample& sample, const Shape& shape) {
  sample.tolerance = 0;
  sample.hides_shapes = sample.chance(0.1);
  return sample.info(sample.pick({Float32, Float32, Int8, UInt8, Int16, Int64, Bool}), shape);
}

Value any_input(Sample& sample, const Shape& shape) {
  return sample.input(any_info(sample, shape), -1e6, 1e6);
}

Shape any_shape(Sample& sample, bool may_be_empty = true) {
  return sample.shape(1 + sample.axis(5), may_be_empty);
}

std::vector<int64_t> list_of(Sample& sample, int count, int64_t low, int64_t high) {
  std::vector<int64_t> values(count);
  for (int64_t& value : values) value = sample.integer(low, high);
  return values;
}

TEST(Movement, Transpose) {
  compare_backends(150, [](Sample& sample) {
    Shape shape = any_shape(sample);
    if (shape.element_count() < 500) shape[sample.axis(shape.rank())] = sample.channels();
    const Value x = any_input(sample, shape);
    sample.output(sample.transpose(x, sample.permutation(shape.rank())));
  });
}

TEST(Movement, BroadcastAndTile) {
  compare_backends(80, [](Sample& sample) {
    const Shape shape = any_shape(sample);
    const Value x = any_input(sample, stretchable(sample, shape));
    sample.output(sample.add(op::Broadcast{}, {x, sample.integers({shape.begin(), shape.end()})}));
    const Value repeats = sample.integers(list_of(sample, sample.shape_of(x).rank(), 1, 2));
    sample.output(sample.add(op::Tile{}, {x, repeats}));
  });
}

TEST(Movement, Slices) {
  compare_backends(150, [](Sample& sample) {
    const Shape shape = any_shape(sample);
    const Value x = any_input(sample, shape);
    std::vector<int64_t> starts;
    std::vector<int64_t> ends;
    std::vector<int64_t> steps;
    for (const int64_t size : shape) {
      starts.push_back(sample.integer(0, size / 3) - (sample.chance(0.2) ? size : 0));
      ends.push_back(sample.integer(size - size / 3, size + 1));
      steps.push_back(sample.pick({1, 1, 1, 2, 3, -1, -2}));
      if (steps.back() < 0) std::swap(starts.back(), ends.back());
    }
    const Value first = sample.integers(starts);
    const Value last = sample.integers(ends);
    const Value step = sample.integers(steps);
    sample.output(sample.add(op::Slice{}, {x, first, last, Value::None, step}));
    const auto mask = [&] { return static_cast<uint32_t>(sample.axis(1 << shape.rank())); };
    sample.output(sample.add(op::StridedSlice{mask(), mask()}, {x, first, last, step}));
  });
}

TEST(Movement, ConcatenateAndSplit) {
  compare_backends(120, [](Sample& sample) {
    TensorInfo info = any_info(sample, any_shape(sample));
    const int axis = sample.signed_axis(info.shape.rank());
    std::vector<Value> parts{sample.input(info)};
    std::vector<int64_t> sizes{info.shape[axis]};
    for (int64_t more = sample.integer(0, 3); more > 0; --more) {
      info.shape[axis] = sizes.emplace_back(sample.integer(0, 9));
      parts.push_back(sample.operand(info));
    }
    const Value whole = sample.add(op::Concatenate{axis}, parts);
    std::ranges::reverse(sizes);
    const op::Split split{axis, std::ssize(sizes)};
    for (const Value part : sample.builder.add_all(split, {whole, sample.integers(sizes)})) {
      sample.output(part);
    }
  });
}

TEST(Movement, Pad) {
  compare_backends(120, [](Sample& sample) {
    TensorInfo info = any_info(sample, any_shape(sample, false));
    const op::Pad pad{sample.chance(0.5) ? op::PadMode::Constant : sample.up_to(op::PadMode::Wrap)};
    std::vector<int64_t> pads;
    for (const int64_t size : info.shape) {
      const bool is_constant = pad.mode == op::PadMode::Constant;
      const int64_t most = is_constant ? 2 : std::min<int64_t>(size - 1, 3);
      pads.push_back(sample.integer(is_constant ? -1 : 0, most));
      pads.push_back(sample.integer(0, most));
    }
    std::vector<Value> inputs{sample.input(info), sample.pairs(pads)};
    info.shape = {};
    if (pad.mode == op::PadMode::Constant && sample.chance(0.5)) {
      inputs.push_back(sample.operand(info));
    }
    sample.output(sample.add(pad, inputs));
  });
}

TEST(Movement, SpaceAndBatch) {
  compare_backends(60, [](Sample& sample) {
    const std::vector<int64_t> block = list_of(sample, 1 + sample.axis(2), 1, 3);
    Shape shape{sample.integer(1, 2)};
    std::vector<int64_t> pads;
    std::vector<int64_t> crops;
    for (const int64_t size : block) {
      shape.push_back(sample.integer(2, 9));
      const int64_t before = pads.emplace_back(sample.integer(0, 3));
      pads.push_back(round_up(shape[-1] + before, size) - shape[-1] - before);
      crops.insert(crops.end(), {sample.integer(0, 1), sample.integer(0, 1)});
    }
    shape.push_back(sample.channels(40));
    const Value x = any_input(sample, shape);
    const Value batched =
        sample.add(op::SpaceToBatch{}, {x, sample.integers(block), sample.pairs(pads)});
    sample.output(batched);
    sample.output(
        sample.add(op::BatchToSpace{}, {batched, sample.integers(block), sample.pairs(crops)}));
  });
}

TEST(Movement, SpaceAndDepth) {
  compare_backends(50, [](Sample& sample) {
    const int64_t block = sample.integer(1, 4);
    const Value x = any_input(sample, {sample.integer(1, 2), block * sample.integer(1, 5),
                                       block * sample.integer(1, 9), sample.channels(20)});
    const Value deep = sample.add(op::SpaceToDepth{block}, {x});
    sample.output(deep);
    sample.output(sample.add(op::DepthToSpace{block, sample.chance(0.5)}, {deep}));
  });
}

TEST(Movement, Gather) {
  compare_backends(100, [](Sample& sample) {
    const Shape shape = sample.shape(1 + sample.axis(4), false);
    const int axis = sample.axis(shape.rank());
    const int batch = sample.chance(0.3) ? sample.axis(axis + 1) : 0;
    Shape indices(std::span(shape.begin(), batch));
    for (int more = sample.axis(3); more > 0; --more) indices.push_back(sample.integer(0, 4));
    const auto size = static_cast<double>(shape[axis]);
    const Value x = any_input(sample, shape);
    const Value chosen = sample.operand({sample.pick({Int32, Int64}), indices}, -size, size - 1);
    sample.output(sample.add(op::Gather{axis, batch}, {x, chosen}));
  });
}

TEST(Movement, GatherNd) {
  compare_backends(50, [](Sample& sample) {
    const Shape shape = sample.shape(1 + sample.axis(4), false);
    const int batch = sample.axis(shape.rank());
    Shape indices(std::span(shape.begin(), batch));
    indices.push_back(sample.integer(0, 5));
    indices.push_back(sample.integer(1, shape.rank() - batch));
    const auto size = static_cast<double>(*std::min_element(shape.begin() + batch, shape.end()));
    const Value x = any_input(sample, shape);
    const Value chosen = sample.operand({sample.pick({Int32, Int64}), indices}, -size, size - 1);
    sample.output(sample.add(op::GatherNd{batch}, {x, chosen}));
  });
}

/// Each lies within the next of these sizes in turn, counting from either end.
Value indices_within(Sample& sample, const Shape& shape, const std::vector<int64_t>& sizes) {
  std::vector<int64_t> indices(shape.element_count());
  for (size_t i = 0; i < indices.size(); ++i) {
    indices[i] = sample.integer(-sizes[i % sizes.size()], sizes[i % sizes.size()] - 1);
  }
  return sample.input_of(
      sample.chance(0.5) ? Tensor::of(shape, indices)
                         : Tensor::of(shape, std::vector<int32_t>(indices.begin(), indices.end())));
}

TEST(Movement, GatherAndScatterElements) {
  compare_backends(80, [](Sample& sample) {
    sample.tolerance = 0;
    TensorInfo info = sample.info(sample.pick({Float32, Int8, Int16, Int64}),
                                  sample.shape(1 + sample.axis(4), false));
    const Value x = sample.input(info);
    const int axis = sample.signed_axis(info.shape.rank());
    const int64_t size = info.shape[axis];
    for (int other = 0; other < info.shape.rank(); ++other) {
      info.shape[other] = sample.pick({info.shape[other], sample.integer(1, info.shape[other])});
    }
    info.shape[axis] = sample.integer(0, 9);
    const Value indices = indices_within(sample, info.shape, {size});
    sample.output(sample.add(op::GatherElements{axis}, {x, indices}));
    sample.output(sample.add(op::ScatterElements{axis}, {x, indices, sample.input(info)}));
  });
}

TEST(Movement, ScatterNd) {
  compare_backends(50, [](Sample& sample) {
    sample.tolerance = 0;
    const Shape shape = sample.shape(1 + sample.axis(4), false);
    TensorInfo info = sample.info(sample.pick({Float32, Int8, Int64}), shape);
    const Value x = sample.input(info);
    const int axes = sample.axis(shape.rank() + 1);
    info.shape = {sample.integer(0, 6)};
    const Value indices =
        indices_within(sample, {info.shape[0], axes}, {shape.begin(), shape.begin() + axes});
    for (int axis = axes; axis < shape.rank(); ++axis) info.shape.push_back(shape[axis]);
    sample.output(sample.add(op::ScatterNd{}, {x, indices, sample.input(info)}));
  });
}

}  // namespace
}  // namespace dunnock::testing
