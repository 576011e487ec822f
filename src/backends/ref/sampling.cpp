#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/ref/kernels.hpp"
#include "core/operation_meter.hpp"
#include "core/stopping.hpp"
#include "ops/requantize.hpp"
#include "ops/resize.hpp"

namespace dunnock::ref {
namespace {

using op::Interpolation;

// Resize

/// Resizes the values along one axis, and updates their shape.
template <typename Values, typename Weights>
Values resize_along(const Values& values, Shape& shape, const ops::ResizeAxis& axis,
                    const Weights& weights) {
  const Lines from(shape, axis.axis);
  shape[axis.axis] = std::ssize(axis.indices) / axis.taps;
  const Lines to(shape, axis.axis);
  // Between two axes the values may be far more than those of the input and of the result.
  require_room_to_widen(shape);
  charge_operations(checked_multiply(shape.element_count(), axis.taps));
  Values resized(shape.element_count());
  for (int64_t line = 0; line < to.count; line += to.stride) {
    for (int64_t tap = 0; tap < std::ssize(axis.indices); ++tap) {
      if (weights[tap] == 0) continue;  // Or an infinity beside the sample would make it NaN.
      const auto* source = &values[from.index(line, axis.indices[tap])];
      auto* target = &resized[to.index(line, tap / axis.taps)];
      for (int64_t i = 0; i < to.stride; ++i) target[i] += weights[tap] * source[i];
    }
  }
  return resized;
}

void resize_nearest(const KernelCall& call, std::span<const ops::ResizeAxis> axes) {
  Shape shape = call.shape(0);
  Integers picks = broadcast_indices(shape, shape);
  for (const ops::ResizeAxis& axis : axes) {
    picks = resize_along(picks, shape, axis, Integers(axis.indices.size(), 1));
  }
  call.store_picked(picks);
}

void resize_fixed_point(const KernelCall& call, std::span<const ops::ResizeAxis> axes) {
  const ops::Encoding from = ops::encoding_of(call.info(0));
  const ops::Encoding to = ops::encoding_of(call.results[0]);
  Shape shape = call.shape(0);
  Integers sums = call.integers(0);
  for (int64_t& value : sums) value -= from.zero_point;
  for (const ops::ResizeAxis& axis : axes) {
    sums = resize_along(sums, shape, axis, ops::fixed_point_weights(axis));
  }
  const float scale = ops::resize_scale(from, to, axes.size());
  for (int64_t& sum : sums) sum = ops::requantize(sum, scale, to.zero_point, to.range);
  call.store(sums);
}

void extrapolate(const KernelCall& call, const ops::ResizeAxis& axis, float value) {
  const TensorInfo one{call.results[0].type, {}, call.results[0].quantization};
  Tensor filler(one.type, {});
  KernelCall{call.inputs, {&one, 1}, {&filler, 1}}.store(Reals{value});
  const size_t size = size_of(one.type);
  const Lines lines(call.result_shape(), axis.axis);
  for (int64_t position = 0; position < lines.length; ++position) {
    for (int64_t line = 0; axis.outside[position] && line < lines.count; ++line) {
      copy_bytes(call.outputs[0].mutable_bytes().data() + lines.index(line, position) * size,
                 filler.bytes().data(), size);
    }
  }
}

// GridSample and RoiAlign

/// One of the pixels that make up a sample.
struct Share {
  int64_t pixel = 0;
  double weight = 1;
};
using Shares = std::vector<Share>;

/// Every pair of a share along the outer axes and one along the next axis, of this size.
Shares combined(const Shares& outer, const Shares& inner, int64_t size) {
  Shares shares;
  for (const Share& first : outer) {
    for (const Share& second : inner) {
      shares.push_back({first.pixel * size + second.pixel, first.weight * second.weight});
    }
  }
  return shares;
}

double reflect(double position, double low, double high) {
  const double span = high - low;
  if (span == 0) return low;
  const double phase = std::fmod(std::abs(position - low), 2 * span);
  return low + (phase <= span ? phase : 2 * span - phase);
}

/// Where a grid's coordinate lies, in pixels.
template <typename Real>
double grid_position(const op::GridSample& op, Real coordinate, Real size) {
  return op.align_corners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
}

Shares grid_shares(const op::GridSample& op, double position, int64_t size) {
  const auto last = static_cast<double>(size - 1);
  const double margin = op.align_corners ? 0 : 0.5;
  const auto padded = [&](double place) {
    if (op.padding == op::GridPadding::Zeros || (place >= -margin && place <= last + margin))
      return place;
    return op.padding == op::GridPadding::Border ? std::clamp(place, 0.0, last)
                                                 : reflect(place, -margin, last + margin);
  };
  const bool is_nearest = op.interpolation == Interpolation::Nearest;
  const bool is_cubic = op.interpolation == Interpolation::Cubic;
  position = padded(is_nearest ? std::rint(position) : position);
  Shares shares;
  for (int step = is_cubic ? -1 : 0; step <= (is_nearest ? 0 : is_cubic ? 2 : 1); ++step) {
    const double place = std::floor(position) + step;
    const double pixel = padded(place);
    if (!(pixel >= 0 && pixel <= last)) continue;
    const double distance = std::abs(place - position);
    shares.push_back({static_cast<int64_t>(pixel),
                      is_cubic ? ops::cubic_weight(distance, -0.75) : 1 - distance});
  }
  return shares;
}

/// Along one axis of a region, the shares of each sample of each bin.
std::vector<std::vector<Shares>> bin_samples(const op::RoiAlign& op, double first, double last,
                                             int64_t bins, int64_t size) {
  constexpr double kMostSamples = 4096;
  const double start = first * op.scale - (op.half_pixel ? 0.5 : 0);
  const double length = (last - first) * op.scale;
  const double bin_length =
      (op.half_pixel ? length : std::max(length, 1.0)) / static_cast<double>(bins);
  const double count = op.samples > 0 ? static_cast<double>(op.samples) : std::ceil(bin_length);
  if (!std::isfinite(start + length) || count > kMostSamples) {
    fail(ErrorKind::InvalidInput, "a region from {} to {} is too large to sample", first, last);
  }
  require_room_to_widen({bins, static_cast<int64_t>(std::max(count, 1.0)), 4});
  std::vector<std::vector<Shares>> samples(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    for (int sample = 0; sample < count; ++sample) {
      const double position =
          start + (static_cast<double>(bin) + (sample + 0.5) / count) * bin_length;
      const double inside = std::clamp(position, 0.0, static_cast<double>(size - 1));
      const auto low = static_cast<int64_t>(inside);
      const double part = inside - static_cast<double>(low);
      const bool is_outside = position < -1 || position > static_cast<double>(size);
      samples[bin].push_back(is_outside
                                 ? Shares{{0, 0}}
                                 : Shares{{low, 1 - part}, {std::min(low + 1, size - 1), part}});
    }
  }
  return samples;
}

/// As ONNX defines it, the maximum is of each weighted pixel, and not of each sample.
void pool_bin(op::PoolKind kind, const double* image, const Shape& shape,
              const std::vector<Shares>& rows, const std::vector<Shares>& columns, double* bin) {
  const auto count = static_cast<double>(rows.size() * columns.size());
  const bool is_max = kind == op::PoolKind::Max;
  if (is_max && count > 0) std::fill_n(bin, shape[3], -std::numeric_limits<double>::infinity());
  for (const Shares& row : rows) {
    stop_if_asked();
    for (const Shares& column : columns) {
      for (const Share& share : combined(row, column, shape[2])) {
        for (int64_t channel = 0; channel < shape[3]; ++channel) {
          const double value = share.weight * image[share.pixel * shape[3] + channel];
          bin[channel] = is_max ? std::max(bin[channel], value) : bin[channel] + value / count;
        }
      }
    }
  }
}

}  // namespace

void compute(const op::Resize& op, const KernelCall& call) {
  const std::vector<ops::ResizeAxis> axes = ops::resize_axes(op, call.inputs, call.result_shape());
  if (op.interpolation == Interpolation::Nearest) {
    resize_nearest(call, axes);
  } else if (ops::resizes_in_fixed_point(op, call.info(0), axes.size())) {
    resize_fixed_point(call, axes);
  } else {
    Shape shape = call.shape(0);
    Reals values = call.reals(0);
    for (const ops::ResizeAxis& axis : axes)
      values = resize_along(values, shape, axis, axis.weights);
    call.store(std::move(values));
  }
  for (const ops::ResizeAxis& axis : axes) {
    if (!axis.outside.empty()) extrapolate(call, axis, op.extrapolation);
  }
}

void compute(const op::GridSample& op, const KernelCall& call) {
  const Shape& shape = call.shape(0);
  const int axes = shape.rank() - 2;
  const int64_t channels = shape[-1];
  const int64_t points = call.count() / channels;
  const Reals x = call.reals(0);
  const Reals grid = call.reals(1);
  Reals values(call.count());
  for (int64_t point = 0; point < points; ++point) {
    stop_if_asked();
    Shares shares{{point / (points / shape[0])}};
    for (int axis = 1; axis <= axes; ++axis) {
      const double coordinate = grid[(point + 1) * axes - axis];
      const int64_t size = shape[axis];
      // In the grid's own precision, in which its ties between two pixels were meant.
      const double position = call.info(1).type == DataType::Float64
                                  ? grid_position<double>(op, coordinate, size)
                                  : grid_position<float>(op, coordinate, size);
      shares = combined(shares, grid_shares(op, position, size), size);
    }
    for (const Share& share : shares) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        values[point * channels + channel] += share.weight * x[share.pixel * channels + channel];
      }
    }
  }
  call.store(std::move(values));
}

void compute(const op::RoiAlign& op, const KernelCall& call) {
  const Shape& shape = call.shape(0);
  const Reals x = call.reals(0);
  const Reals regions = call.reals(1);
  Reals values(call.count());
  const double* region = regions.data();
  double* bin = values.data();
  for (const int64_t image : call.integers(2)) {
    if (image < 0 || image >= shape[0]) {
      fail(ErrorKind::InvalidInput, "batch index {} is out of range for {} images", image,
           shape[0]);
    }
    const auto columns = bin_samples(op, region[0], region[2], op.width, shape[2]);
    const auto rows = bin_samples(op, region[1], region[3], op.height, shape[1]);
    // Each sample costs about as much to place as eight channels do to add.
    charge_operations(
        Shape{op.height, std::ssize(rows[0]), op.width, std::ssize(columns[0]), shape[3] + 8, 8}
            .element_count());
    for (const auto& row : rows) {
      for (const auto& column : columns) {
        pool_bin(op.kind, &x[image * product(shape, 1, 4)], shape, row, column, bin);
        bin += shape[3];
      }
    }
    region += 4;
  }
  call.store(std::move(values));
}

}  // namespace dunnock::ref
