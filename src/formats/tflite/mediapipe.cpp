// MediaPipe's custom operators.

#include <algorithm>
#include <array>
#include <cstring>

#include "formats/tflite/layer.hpp"
#include "formats/tflite/settings.hpp"

namespace dunnock::tflite {
namespace {

constexpr DataType kReal = DataType::Float32;

/// Some have a struct of int32s as their options, which starts with the padding and the strides
/// across and down. Gives that window, and fills in the fields after it.
template <size_t kMore>
op::Window read_window(const SourceLayer& layer, std::array<int32_t, kMore>& more) {
  constexpr int32_t kSame = 1;
  constexpr int32_t kValid = 2;
  std::array<int32_t, 3 + kMore> fields{};
  if (layer.node.custom_options.size() >= sizeof fields) {
    std::memcpy(fields.data(), layer.node.custom_options.data(), sizeof fields);
  }
  if ((fields[0] != kSame && fields[0] != kValid) || fields[1] < 1 || fields[2] < 1) {
    invalid("the options of \"{}\" are missing or corrupt", layer.name);
  }
  std::copy(fields.begin() + 3, fields.end(), more.begin());
  return {.strides = {fields[2], fields[1]},
          .padding = fields[0] == kSame ? op::Padding::Same : op::Padding::Explicit};
}

Values transposed_with_bias(const SourceLayer& layer) {
  std::array<int32_t, 0> none{};
  return layer.add(op::TransposedConvolution{read_window(layer, none)}, layer.exactly(3));
}

Term float_input(const SourceLayer& layer, size_t index, int rank) {
  const TensorInfo info = layer.input(index).info();
  if (info.type != kReal || layer.input(index).rank() != rank) {
    unsupported("input {} must be float32 of rank {}, but is {}", index, rank, to_string(info));
  }
  return layer.input(index);
}

// Pools that note where in its window each maximum is, and the operator that puts them back.

struct Pooling {
  op::Pool pool{};
  Activation activation = Activation::None;
};

Pooling read_pooling(const SourceLayer& layer) {
  std::array<int32_t, 3> more{};
  const op::Window window = read_window(layer, more);
  const auto [width, height, activation] = more;
  if (width < 1 || height < 1) invalid("its window can't be {} by {}", height, width);
  return {{.size = {height, width}, .window = window, .indices = true},
          numbered(activation, Activation::Relu6, "activation")};
}

/// Where each window starts, along axis 1 or 2 of an image that has this size there.
Term window_starts(const op::Pool& pool, Term pooled, Term size, int axis) {
  const Term stride = size.scalar(static_cast<double>(pool.window.strides[axis - 1]));
  const Term count = length_along(pooled, axis);
  const Term over = (count - 1) * stride + static_cast<double>(pool.size[axis - 1]) - size;
  return steps_along(count, axis, 4) * stride - over.binary(BinaryKind::Maximum, 0) / 2;
}

Values pool_with_argmax(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const auto [pool, activation] = read_pooling(layer);
  const Term x = float_input(layer, 0, 4);
  const Values found = emit.add_all(pool, layer.exactly(1));
  const Term pixel = emit.term(found[1]);
  const Term width = length_along(x, 2);
  const Term row = pixel / width - window_starts(pool, pixel, length_along(x, 1), 1);
  const Term column = pixel % width - window_starts(pool, pixel, width, 2);
  // The tenth keeps a float from being truncated to the index below.
  return {activate(emit.term(found[0]), activation),
          (row * row.scalar(static_cast<double>(pool.size[1])) + column).cast(kReal) + 0.1};
}

Values unpool(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const op::Pool pool = read_pooling(layer).pool;
  const Term x = float_input(layer, 0, 4);
  const Term tap = float_input(layer, 1, 4).cast(DataType::Int64);
  const Term across = tap.scalar(static_cast<double>(pool.size[1]));
  const Term shape = x.dimensions() * emit.integers({1, pool.size[0], pool.size[1], 1});
  const Terms coordinates{
      steps_along(shape.at(0), 0, 4), window_starts(pool, x, shape.at(1), 1) + tap / across,
      window_starts(pool, x, shape.at(2), 2) + tap % across, steps_along(shape.at(3), 3, 4)};
  return {scatter_inside(x.scalar(0).fill(shape), coordinates, x, op::ScatterKind::Replace)};
}

// Sampling, and the 4 by 4 matrices that say where. A point is x, y and maybe z.

Term pair(ir::Emitter& emit, double x, double y) {
  return emit.constant(Tensor::of<float>({2}, {static_cast<float>(x), static_cast<float>(y)}));
}

Term product(Term left, Term right) { return left.apply(op::MatMul{}, {right}); }

/// The points [batch, rows, columns, 2] are in pixels. Those that lie further than `margin`
/// outside the image give zeros.
Term sample(Term image, Term points, double margin) {
  ir::Emitter& emit = image.emitter();
  const Term size = concatenate({image.dimension(2), image.dimension(1)}).cast(kReal);
  const Term fits = points.compare(CompareKind::GreaterEqual, -margin) &
                    points.compare(CompareKind::LessEqual, size + size.scalar(margin - 1));
  const Term values = emit.add(op::GridSample{}, {image, (points * 2 + 1) / size - 1});
  return fits.reduce(ReduceKind::Min, {3}).select(values, image.scalar(0));
}

Values resample(const SourceLayer& layer) {
  return {sample(float_input(layer, 0, 4), float_input(layer, 1, 4), 1)};
}

/// Version 2 differs from 1 in its options, its landmarks' rank and its pixels' centres. Its form
/// has to show it, since LiteRT tells a delegate that any custom operator which it lacks is of 1.
bool is_second_version(const SourceLayer& layer, bool has_second_form) {
  if (layer.node.version != 1 && layer.node.version != 2) {
    unsupported("its version is {}, and only 1 and 2 are known", layer.node.version);
  }
  return layer.node.version == 2 || has_second_form;
}

/// Points [..., 2] through the matrix that is input 1, whose shift is scaled.
Term moved(const SourceLayer& layer, Term points, double scale = 1) {
  const Term rows = layer.input(1).reshape_to({4, 4}).slice(0, 0, 2);
  return product(points, rows.slice(1, 0, 2).transpose({1, 0})) +
         rows.at(3, 1) * rows.scalar(scale);
}

/// A height and a width that are listed together.
std::vector<int64_t> listed_size(const Settings& settings, const char* key) {
  std::vector<int64_t> size = settings.integers(key);
  if (size.size() != 2 || size[0] < 1 || size[1] < 1) {
    invalid("the option \"{}\" must be a height and a width", key);
  }
  return size;
}

std::vector<int64_t> output_size(const Settings& settings) {
  return {settings.positive("output_height"), settings.positive("output_width")};
}

Values transform_tensor(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const bool is_second = is_second_version(layer, !settings.optional("output_height").IsNull());
  const flexbuffers::Reference mode = settings.optional("mode");
  if (!mode.IsNull() && mode.AsString().str() != "bilinear") unsupported("its mode isn't bilinear");
  const std::vector<int64_t> size =
      is_second ? output_size(settings) : listed_size(settings, "output_size");
  const Term pixels = steps_along(emit.integers({size[1]}), 2, 4).cast(kReal) * pair(emit, 1, 0) +
                      steps_along(emit.integers({size[0]}), 1, 4).cast(kReal) * pair(emit, 0, 1);
  const Term centre = pixels.scalar(is_second ? 0.5 : 0);
  return {sample(float_input(layer, 0, 4), moved(layer, pixels + centre) - centre, 0)};
}

Values transform_landmarks(const SourceLayer& layer) {
  const bool is_second = is_second_version(layer, layer.input(0).rank() == 3);
  const Term x = float_input(layer, 0, is_second ? 3 : 4);
  int64_t width = 3;
  double scale = 1;
  if (is_second) {
    width = layer.fixed_dimension(0, 2);
  } else {
    const Settings settings(layer);
    if (!settings.optional("dimensions").IsNull()) width = settings["dimensions"].AsInt64();
    if (!settings.optional("scale").IsNull()) scale = settings["scale"].AsFloat();
  }
  if (width != 2 && width != 3) invalid("a landmark has 2 or 3 coordinates, not {}", width);
  const Term points = x.reshape_to({-1, width});
  Terms parts{moved(layer, points.slice(1, 0, 2), scale)};
  if (width == 3) parts.push_back(points.slice(1, 2, 3));
  return {concatenate(parts, 1).reshape_to(x.dimensions())};
}

/// How a crop lies around its landmarks. Each pair is across and down.
struct Crop {
  /// What turns the landmarks upright.
  Term angle;
  Term enlargement;
  Term pixels;
  /// From the landmarks' units to the image's pixels.
  Term gain;
};

/// The matrix from a crop's pixels to the image's, where the crop encloses these points.
Term crop_matrix(Term points, const Crop& crop) {
  ir::Emitter& emit = points.emitter();
  const auto square = [&](const std::vector<float>& entries) {
    return emit.constant(Tensor::of({2, 2}, entries));
  };
  const Term turn = crop.angle.unary(UnaryKind::Cos) * square({1, 0, 0, 1}) +
                    crop.angle.unary(UnaryKind::Sin) * square({0, 1, -1, 0});
  const Term upright = product(points, turn);
  const Term low = upright.reduce(ReduceKind::Min, {0}, false);
  const Term high = upright.reduce(ReduceKind::Max, {0}, false);
  const Term sides = (high - low) * crop.enlargement;
  const Term corner = (turn * (high + low - sides) / 2).reduce(ReduceKind::Sum, {1});
  const Term no_depth = emit.constant(Tensor(kReal, {2, 1}));
  const Term rows = concatenate({turn * sides / crop.pixels, no_depth, corner}, 1);
  const Term rest = emit.constant(Tensor::of<float>({2, 4}, {0, 0, 1, 0, 0, 0, 0, 1}));
  return concatenate({rows * crop.gain.unsqueeze({1}), rest}).unsqueeze({0});
}

Values landmarks_to_matrix(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Settings settings(layer);
  const bool is_second = is_second_version(layer, layer.input(0).rank() == 3);
  const Term all = float_input(layer, 0, is_second ? 3 : 4).reshape_to({-1, 3}).slice(1, 0, 2);
  const auto chosen = [&](const std::vector<int64_t>& indices) {
    if (indices.empty() || std::ranges::min(indices) < 0) {
      invalid("the landmarks that \"{}\" chooses are missing or negative", layer.name);
    }
    return all.gather(emit.integers(indices));
  };
  const Term ends =
      chosen({settings["left_rotation_idx"].AsInt64(), settings["right_rotation_idx"].AsInt64()});
  const Term line = ends.at(1) - ends.at(0);
  const auto extent = [&](const std::vector<int64_t>& size) {
    return pair(emit, static_cast<double>(size[1]), static_cast<double>(size[0]));
  };
  if (is_second) {
    const Term target = line.scalar(settings.optional("target_rotation_radians").AsFloat());
    return {crop_matrix(chosen(settings.integers("subset_idxs")),
                        {target - line.at(1).binary(BinaryKind::Atan2, line.at(0)),
                         pair(emit, settings["scale_x"].AsFloat(), settings["scale_y"].AsFloat()),
                         extent(output_size(settings)), pair(emit, 1, 1)})};
  }
  if (settings["dimensions"].AsInt64() != 3) unsupported("its landmarks must have 3 coordinates");
  const Term range = line.scalar(static_cast<double>(settings.positive("landmarks_range")));
  return {crop_matrix(chosen(settings.integers("subset")),
                      {(line.at(1) / line.at(0)).unary(UnaryKind::Atan).unary(UnaryKind::Negate),
                       line.scalar(settings["bbox_size_multiplier"].AsFloat()),
                       extent(listed_size(settings, "output_hw")) - 1,
                       (extent(listed_size(settings, "input_hw")) - 1) / range})};
}

constexpr Mapping kMediapipeMappings[] = {
    custom("Convolution2DTransposeBias", "TransposedConvolution", transposed_with_bias),
    custom("MaxPoolingWithArgmax2D", "MaxPool", pool_with_argmax),
    custom("MaxUnpooling2D", "ScatterElements", unpool),
    custom("Resampler", "GridSample", resample),
    custom("TransformTensor", "MatMul, GridSample", transform_tensor),
    custom("TransformTensorBilinear", "MatMul, GridSample", transform_tensor),
    custom("TransformLandmarks", "MatMul", transform_landmarks),
    custom("Landmarks2TransformMatrix", "Gather, MatMul, Reduce", landmarks_to_matrix),
};

}  // namespace

std::span<const Mapping> mediapipe_mappings() { return kMediapipeMappings; }

}  // namespace dunnock::tflite
