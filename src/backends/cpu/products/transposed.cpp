#include "backends/cpu/products/transposed.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/dense.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

using SpatialAxes = std::array<ops::WindowAxis, 3>;

/// The windows' sizes, strides and dilations, as depth, height and width.
SpatialAxes axes_of(const op::TransposedConvolution& op, const Shape& weights) {
  SpatialAxes axes;
  const int count = weights.rank() - 2;
  for (int i = 0; i < count; ++i) {
    ops::WindowAxis& axis = axes[3 - count + i];
    axis.size = weights[1 + i];
    if (!op.window.strides.empty()) axis.stride = op.window.strides[i];
    if (!op.window.dilations.empty()) axis.dilation = op.window.dilations[i];
  }
  return axes;
}

/// Tap k lands k * dilation after input i's first output, at phase p of step i + j, where
/// k * dilation = j * stride + p. The plain window has a tap for each j, in reverse.
int64_t plain_size(const ops::WindowAxis& axis) {
  return (axis.size - 1) * axis.dilation / axis.stride + 1;
}

/// Where one of the transposed convolution's taps is in the plain one.
struct TapPlace {
  int64_t phase = 0;
  int64_t plain_tap = 0;
  /// Along each axis, how far after an input's first output it lands.
  std::array<int64_t, 3> reaches{};
};

std::vector<TapPlace> tap_places(const SpatialAxes& axes) {
  std::vector<TapPlace> places(axes[0].size * axes[1].size * axes[2].size);
  for (int64_t tap = 0; tap < std::ssize(places); ++tap) {
    auto& [phase, plain_tap, reaches] = places[tap];
    int64_t within = std::ssize(places);
    for (size_t i = 0; i < axes.size(); ++i) {
      const ops::WindowAxis& axis = axes[i];
      within /= axis.size;
      reaches[i] = tap / within % axis.size * axis.dilation;
      phase = phase * axis.stride + reaches[i] % axis.stride;
      plain_tap = (plain_tap + 1) * plain_size(axis) - 1 - reaches[i] / axis.stride;
    }
  }
  return places;
}

int64_t floor_divide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

/// The plain convolution has an output for each step that reaches the transposed one's output.
ops::WindowAxis plain_axis(const ops::WindowAxis& axis) {
  const int64_t first = floor_divide(axis.pad_before, axis.stride);
  const int64_t last = floor_divide(axis.pad_before + axis.output - 1, axis.stride);
  return {.input = axis.input,
          .output = last - first + 1,
          .size = plain_size(axis),
          .pad_before = plain_size(axis) - 1 - first};
}

/// Those of the plain convolution's first output that come before the transposed one's first.
int64_t skipped_phases(const ops::WindowAxis& axis) {
  return axis.pad_before - floor_divide(axis.pad_before, axis.stride) * axis.stride;
}

/// For each output along an axis, its byte offset in the plain convolution's results.
std::vector<int64_t> sources(const ops::WindowAxis& axis, int64_t step_bytes, int64_t phase_bytes) {
  const int64_t skipped = skipped_phases(axis);
  std::vector<int64_t> offsets(axis.output);
  for (int64_t i = 0; i < axis.output; ++i) {
    offsets[i] =
        (i + skipped) / axis.stride * step_bytes + (i + skipped) % axis.stride * phase_bytes;
  }
  return offsets;
}

template <typename T>
std::vector<T> picked(const std::vector<T>& values, const std::vector<int64_t>& indices) {
  if (values.size() <= 1) return values;
  std::vector<T> result;
  result.reserve(indices.size());
  for (const int64_t index : indices) result.push_back(values[index]);
  return result;
}

struct Shuffle {
  std::vector<int64_t> planes;
  std::vector<int64_t> rows;
  std::vector<int64_t> columns;
  int64_t image_bytes = 0;
  int64_t groups = 1;
  int64_t group_bytes = 0;
  int64_t run_bytes = 0;

  /// `Bytes` is run_bytes if that is known, or else 0.
  template <int64_t Bytes>
  void copy_row(const std::byte* from, std::byte* to) const {
    const int64_t bytes = Bytes == 0 ? run_bytes : Bytes;
    const int64_t step = groups * bytes;
    for (int64_t group = 0; group < groups; ++group, from += group_bytes, to += bytes) {
      std::byte* pixel = to;
      for (const int64_t column : columns) {
        if (Bytes == 0 && bytes % 16 == 0 && bytes < 256) {  // Too short to be worth a call.
          for (int64_t i = 0; i < bytes; i += 16) {
            std::memcpy(pixel + i, from + column + i, 16);
            asm("");  // Or the compiler makes the call after all.
          }
        } else {
          std::memcpy(pixel, from + column, bytes);
        }
        pixel += step;
      }
    }
  }

  /// Rows count through the images, then the planes.
  void copy(const std::byte* from, std::byte* to, int64_t row) const {
    const int64_t plane = row / std::ssize(rows);
    from += plane / std::ssize(planes) * image_bytes + planes[plane % planes.size()] +
            rows[row % rows.size()];
    to += row * std::ssize(columns) * groups * run_bytes;
    if (run_bytes == 4) return copy_row<4>(from, to);
    run_bytes == 1 ? copy_row<1>(from, to) : copy_row<0>(from, to);
  }
};

/// An idle tap that meets a NaN or an infinity makes all of a group's outputs NaN, though they
/// don't read it. This finds such outputs, and sums their real taps alone.
class Mender {
 public:
  Mender(const DenseLayer& layer, const ops::WindowGeometry& geometry)
      : weights_(*layer.weights),
        finisher_(layer.finisher()),
        axes_{geometry.depth, geometry.height, geometry.width},
        places_(tap_places(axes_)),
        inputs_(geometry.input_channels / geometry.groups),
        outputs_(geometry.output_channels / geometry.groups) {}

  /// Rows are as Shuffle has them.
  void mend_row(const float* input, float* results, int64_t row) const {
    const int64_t count = axes_[2].output * weights_.groups;
    // A loop without a branch is vectorised.
    int nans = 0;
    for (int64_t index = row * count; index < (row + 1) * count; ++index) {
      nans |= std::isnan(results[index * outputs_]) ? 1 : 0;
    }
    if (nans == 0) return;
    for (int64_t index = row * count; index < (row + 1) * count; ++index) {
      if (std::isnan(results[index * outputs_])) {
        mend(input, results + index * outputs_, index / weights_.groups, index % weights_.groups);
      }
    }
  }

 private:
  /// The input pixel that reaches an output pixel through a tap, or -1.
  [[nodiscard]] int64_t source_of(int64_t pixel, const TapPlace& place) const {
    int64_t source = 0;
    int64_t stride = 1;
    for (int i = 2; i >= 0; --i) {
      const ops::WindowAxis& axis = axes_[i];
      const int64_t start = pixel % axis.output + axis.pad_before - place.reaches[i];
      if (start < 0 || start % axis.stride != 0 || start / axis.stride >= axis.input) return -1;
      source += start / axis.stride * stride;
      stride *= axis.input;
      pixel /= axis.output;
    }
    return source + pixel * stride;
  }

  void mend(const float* input, float* to, int64_t pixel, int64_t group) const {
    const PanelLayout& layout = weights_.layout;
    const std::byte* panels = weights_.panels.data() + group * layout.bytes();
    const OutputRegion region{
        reinterpret_cast<std::byte*>(to), nullptr, outputs_, 1, group * outputs_, outputs_};
    finisher_.produce(region, nullptr, [&](const Results& results) {
      const std::span sums(static_cast<float*>(results.data), outputs_);
      for (int64_t i = 0; i < outputs_; ++i) {
        sums[i] = std::bit_cast<float>(weights_.columns.bias[group * layout.columns + i]);
      }
      for (const TapPlace& place : places_) {
        const int64_t source = source_of(pixel, place);
        if (source < 0) continue;
        const float* x = input + (source * weights_.groups + group) * inputs_;
        for (int64_t k = 0; k < inputs_; ++k) {
          if (std::isnan(x[k])) return std::fill(sums.begin(), sums.end(), x[k]);
          for (int64_t i = 0; i < outputs_; ++i) {
            sums[i] += x[k] * layout.float_at(panels, place.plain_tap * inputs_ + k,
                                              place.phase * outputs_ + i);
          }
        }
      }
      for (float& sum : sums) sum = std::clamp(sum, results.low, results.high);
    });
  }

  const DenseWeights& weights_;
  Finisher finisher_;
  SpatialAxes axes_;
  std::vector<TapPlace> places_;
  /// The channels of a group.
  int64_t inputs_;
  int64_t outputs_;
};

}  // namespace

double transposed_growth(const op::TransposedConvolution& op, const Shape& weights) {
  double growth = 1;
  for (const ops::WindowAxis& axis : axes_of(op, weights)) {
    growth *= static_cast<double>(plain_size(axis)) * static_cast<double>(axis.stride) /
              static_cast<double>(axis.size);
  }
  return growth;
}

ProductOperands plain_operands(const op::TransposedConvolution& op,
                               const ProductOperands& operands) {
  const Shape& shape = operands.weights.shape();
  const SpatialAxes axes = axes_of(op, shape);
  const int64_t phases = axes[0].stride * axes[1].stride * axes[2].stride;
  const int64_t group_outputs = shape[0] / operands.groups;
  // The plain outputs are ordered by group, phase, and then output.
  std::vector<int64_t> originals(shape[0] * phases);
  for (int64_t i = 0; i < std::ssize(originals); ++i) {
    originals[i] = i / group_outputs / phases * group_outputs + i % group_outputs;
  }

  ProductOperands plain = operands;
  plain.weight_quantization = {picked(operands.weight_quantization.scales, originals),
                               picked(operands.weight_quantization.zero_points, originals)};
  plain.weights = zero_tensor({operands.weights.type(),
                               {std::ssize(originals), plain_size(axes[0]), plain_size(axes[1]),
                                plain_size(axes[2]), shape[-1]},
                               plain.weight_quantization});
  const int64_t taps = operands.depth() / shape[-1];
  const int64_t plain_taps = plain.depth() / shape[-1];
  const auto tap_bytes = shape[-1] * static_cast<int64_t>(size_of(operands.weights.type()));
  const std::vector<TapPlace> places = tap_places(axes);
  for (int64_t tap = 0; tap < taps; ++tap) {
    const auto& [phase, plain_tap, reaches] = places[tap];
    for (int64_t output = 0; output < shape[0]; ++output) {
      const int64_t row =
          (output / group_outputs * phases + phase) * group_outputs + output % group_outputs;
      std::memcpy(&plain.weights.mutable_bytes()[(row * plain_taps + plain_tap) * tap_bytes],
                  &operands.weights.bytes()[(output * taps + tap) * tap_bytes], tap_bytes);
    }
  }
  if (operands.bias) {
    const size_t size = size_of(operands.bias->type());
    const Tensor bias = uninitialized_tensor(operands.bias->type(), {std::ssize(originals)});
    for (size_t i = 0; i < originals.size(); ++i) {
      std::memcpy(&bias.mutable_bytes()[i * size], &operands.bias->bytes()[originals[i] * size],
                  size);
    }
    plain.bias = bias;
  }
  return plain;
}

StageSource add_transposed(StageList& list, const DenseLayer& layer, const StageSource& source,
                           const Specialization& shapes) {
  const ir::Node& node = *layer.node;
  const TensorInfo& input = shapes.info(node.inputs[0]);
  const TensorInfo& output = shapes.info(layer.epilogue.output);
  ops::WindowGeometry geometry =
      ops::geometry_of(*node.as<op::TransposedConvolution>(), input.shape,
                       shapes.info(node.inputs[1]).shape, output.shape);
  // Work is cut into bands of rows, so a line is stood on its end, if a pixel is worth a row's
  // cost.
  if (is_single(geometry.height) && geometry.height.stride == 1 && geometry.output_channels >= 16) {
    geometry = turned(geometry);
  }
  const ops::WindowGeometry plain{geometry.batch,
                                  plain_axis(geometry.depth),
                                  plain_axis(geometry.height),
                                  plain_axis(geometry.width),
                                  geometry.input_channels,
                                  layer.weights->outputs(),
                                  geometry.groups};
  const StageSource phases = add_dense(list, layer, plain, {source}, shapes.threads());

  const auto element = static_cast<int64_t>(size_of(output.type));
  const int64_t run = geometry.output_channels / geometry.groups * element;
  const int64_t pixel = plain.output_channels * element;
  const int64_t row = plain.width.output * pixel;
  const int64_t plane = plain.height.output * row;
  const Shuffle shuffle{
      sources(geometry.depth, plane, geometry.height.stride * geometry.width.stride * run),
      sources(geometry.height, row, geometry.width.stride * run),
      sources(geometry.width, pixel, run),
      plain.depth.output * plane,
      geometry.groups,
      pixel / geometry.groups,
      run};
  std::optional<Mender> mender;
  if (shapes.info(node.inputs[1]).type == DataType::Float32 &&
      has_idle_taps(*node.as<op::TransposedConvolution>(), shapes.info(node.inputs[1]).shape)) {
    mender.emplace(layer, geometry);
  }

  const ops::WindowAxis& height = geometry.height;
  Tiling tiling = window_tiling(geometry, element);
  // A row of the plain convolution's results has several of this stage's.
  tiling.reach = {plain.height.output, plain.width.output, 1, -skipped_phases(height), 1,
                  height.stride};
  tiling.local_inputs = is_single(geometry.depth) && geometry.depth.stride == 1 ? 1 : 0;
  tiling.grain = height.stride;
  // Estimates: a copy takes 2 cycles to start, and moves 16 bytes a cycle.
  tiling.cycles = static_cast<double>(geometry.groups * (32 + run)) / 16;
  tiling.bind = [=, row = tiling.row](const TileLimits&) -> TileKernel {
    return {[=](const Tile& tile) {
      for (int64_t y = tile.first_pixel / row; y * row < tile.first_pixel + tile.pixels; ++y) {
        shuffle.copy(static_cast<const std::byte*>(tile.inputs[0]), tile.output, y);
        if (mender) {
          mender->mend_row(static_cast<const float*>(tile.inputs[1]),
                           reinterpret_cast<float*>(tile.output), y);
        }
      }
    }};
  };
  return list.add({{kernel_name("transposed", input, layer.isa)}, std::move(tiling)},
                  {phases, mender ? source : StageSource{}});
}

}  // namespace dunnock::cpu
