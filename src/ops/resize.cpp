#include "ops/resize.hpp"

#include <algorithm>
#include <cmath>

#include "ops/inference.hpp"

namespace dunnock::ops {
namespace {

using op::Coordinates;
using op::Interpolation;

/// Null if the input is left out, or its values aren't known.
const float* read_floats(const Operand& input, size_t count, std::string_view what) {
  if (!input) return nullptr;
  require_float32(*input.info, what);
  const int64_t found = input->shape.element_count();
  if (found != kDynamic && found != static_cast<int64_t>(count)) {
    invalid("{} must have {} entries, but has {}", what, count, found);
  }
  if (input.values == nullptr) return nullptr;
  const std::span<const float> values = input.values->values<float>();
  for (const float value : values) {
    if (!std::isfinite(value)) invalid("{} must be finite, but has {}", what, value);
  }
  return values.data();
}

int64_t scaled_size(int64_t input, float scale) {
  // In float32, as exporters work it out, unless that can't hold the input's size.
  const double size =
      input <= 1 << 24 ? static_cast<float>(input) * scale : static_cast<double>(input) * scale;
  if (size >= 0x1p62) fail(ErrorKind::Limit, "a size of {} x {} is too large", input, scale);
  return static_cast<int64_t>(size);
}

/// One axis. The scale is kept as a fraction, so that with whole sizes each position comes from
/// one division of exact numbers, and a tie stays a tie.
struct Stretch {
  double input = 1;
  double output = 1;
  double numerator = 1;
  double denominator = 1;
  double start = 0;
  double end = 1;
};

double position_of(Coordinates coordinates, const Stretch& axis, double index) {
  const double length = axis.input * axis.numerator / axis.denominator;
  const double gaps = axis.output - 1;
  const auto half_pixel = [&axis](double doubled) {
    return (doubled * axis.denominator - axis.numerator) / (2 * axis.numerator);
  };
  switch (coordinates) {
    case Coordinates::HalfPixel: return half_pixel(2 * index + 1);
    case Coordinates::HalfPixelSymmetric: return half_pixel(2 * index + 1 + length - axis.output);
    case Coordinates::HalfPixelOrZero: return axis.output > 1 ? half_pixel(2 * index + 1) : 0;
    case Coordinates::HalfPixelUnshifted:
      return (2 * index + 1) * axis.denominator / (2 * axis.numerator);
    case Coordinates::AlignCorners: return gaps > 0 ? index * (axis.input - 1) / gaps : 0;
    case Coordinates::Asymmetric: return index * axis.denominator / axis.numerator;
    case Coordinates::Region: break;
  }
  const double span = (axis.end - axis.start) * (axis.input - 1);
  return axis.start * (axis.input - 1) + (gaps > 0 ? index * span / gaps : span / 2);
}

/// A float32 scale such as 0.2 is slightly off, and a position that is meant to be a tie with it.
/// Rounding the quotient to float32, as other runtimes do, brings the tie back.
double with_tie_restored(Coordinates coordinates, const Stretch& axis, double position) {
  const bool uses_scale =
      coordinates != Coordinates::AlignCorners && coordinates != Coordinates::Region;
  const bool is_whole = axis.numerator == std::floor(axis.numerator);
  if (!uses_scale || is_whole || position >= 0x1p22) return position;
  const bool is_shifted =
      coordinates != Coordinates::Asymmetric && coordinates != Coordinates::HalfPixelUnshifted;
  const double shift = is_shifted ? 0.5 : 0;
  return static_cast<float>(position + shift) - shift;
}

double nearest(op::NearestRounding rounding, double position) {
  // A position this near to a half is one, as in ONNX Runtime.
  constexpr double kHalf = 0.5 + 1e-6;
  switch (rounding) {
    case op::NearestRounding::HalfDown: return std::ceil(position - kHalf);
    case op::NearestRounding::HalfUp: return std::floor(position + kHalf);
    case op::NearestRounding::Floor: return std::floor(position);
    case op::NearestRounding::Ceil: break;
  }
  return std::ceil(position);
}

/// Fills in the taps of one output of a Linear or Cubic resize. `zoom` is below 1 to antialias.
void interpolate(const op::Resize& op, double position, double zoom, int64_t input,
                 std::span<int64_t> indices, std::span<double> weights) {
  const int64_t first = static_cast<int64_t>(std::floor(position)) + 1 - std::ssize(indices) / 2;
  double sum = 0;
  for (int64_t tap = 0; tap < std::ssize(indices); ++tap) {
    const int64_t index = first + tap;
    const double distance = std::abs(static_cast<double>(index) - position) * zoom;
    indices[tap] = std::clamp<int64_t>(index, 0, input - 1);
    if (op.exclude_outside && indices[tap] != index) continue;
    weights[tap] = op.interpolation == Interpolation::Linear
                       ? std::max(1 - distance, 0.0)
                       : cubic_weight(distance, op.cubic_coefficient);
    sum += weights[tap];
  }
  if (sum == 0) weights[0] = sum = 1;
  for (double& weight : weights) weight /= sum;
}

ResizeAxis taps_of(const op::Resize& op, int axis, const Stretch& stretch) {
  const auto input = static_cast<int64_t>(stretch.input);
  const auto output = static_cast<int64_t>(stretch.output);
  const double zoom = op.antialias ? std::min(stretch.numerator / stretch.denominator, 1.0) : 1;
  const double reach = op.interpolation == Interpolation::Linear ? 1 : 2;
  const bool is_nearest = op.interpolation == Interpolation::Nearest;
  ResizeAxis result{axis, is_nearest ? 1 : 2 * static_cast<int64_t>(std::ceil(reach / zoom))};
  result.indices.resize(checked_multiply(output, result.taps));
  result.weights.resize(result.indices.size(), is_nearest ? 1 : 0);
  for (int64_t i = 0; i < output; ++i) {
    const double exact = position_of(op.coordinates, stretch, static_cast<double>(i));
    if (op.coordinates == Coordinates::Region) {
      result.outside.push_back(exact < 0 || exact > stretch.input - 1);
    }
    const double position = std::clamp(exact, -0x1p62, 0x1p62);
    if (is_nearest) {
      const auto index = static_cast<int64_t>(
          nearest(op.rounding, with_tie_restored(op.coordinates, stretch, position)));
      result.indices[i] = std::clamp<int64_t>(index, 0, input - 1);
    } else {
      interpolate(op, position, zoom, input,
                  std::span(result.indices).subspan(i * result.taps, result.taps),
                  std::span(result.weights).subspan(i * result.taps, result.taps));
    }
  }
  return result;
}

bool changes(const op::Resize& op, const Stretch& axis) {
  return axis.input != axis.output || axis.numerator != axis.denominator ||
         op.coordinates == Coordinates::Region || op.coordinates == Coordinates::HalfPixelUnshifted;
}

double resize_operations(const CountedNode& node) {
  const auto& op = node.as<op::Resize>();
  if (op.interpolation == op::Interpolation::Nearest) return 0;
  return 2 * node.written * std::pow(taps_per_axis(op.interpolation), op.axes.size());
}

}  // namespace

const Traits kResizeTraits{
    .inputs = {data("x"), optional(sizing("sizes")), optional(sizing("scales")),
               optional(sizing("region"))},
    .operations = resize_operations,
};

Outputs outputs_of(const op::Resize& op, const Call& call) {
  const TensorInfo& x = call[0];
  require_enum(op.interpolation, Interpolation::Cubic, "the interpolation");
  require_enum(op.coordinates, Coordinates::Region, "the kind of coordinates");
  require_enum(op.rounding, op::NearestRounding::Ceil, "the rounding");
  require(x.type != DataType::Bool || op.interpolation == Interpolation::Nearest, x,
          "an input that is interpolated", "a number");
  if (!call.inputs[1] && !call.inputs[2]) invalid("it needs sizes or scales");
  const size_t count = op.axes.size();
  const Shape sizes = call.inputs[1] ? read_shape(call.inputs[1]) : Shape::unranked();
  if (sizes.has_rank())
    merge(sizes.rank(), std::ssize(op.axes), "the numbers of sizes and of axes");
  const float* scales = read_floats(call.inputs[2], count, "the list of scales");
  read_floats(call.inputs[3], 2 * count, "the region");
  Shape shape = x.shape;
  if (!shape.has_rank()) return {computed(x, call.result, shape)};
  axis_mask(std::vector<int64_t>(op.axes.begin(), op.axes.end()), shape.rank());
  for (int i = 0; i < std::ssize(op.axes); ++i) {
    const int64_t input = x.shape[op.axes[i]];
    int64_t& output = shape[op.axes[i]];
    output = sizes.has_rank() ? sizes[i] : kDynamic;
    if (scales != nullptr && !(scales[i] > 0)) {
      invalid("a scale must be positive, but is {}", scales[i]);
    }
    if (input == kDynamic) continue;
    if (scales != nullptr && !call.inputs[1]) output = scaled_size(input, scales[i]);
    if (input == 0 && output > 0) invalid("an empty axis can't be resized to {}", output);
    // A size may be the product rounded up. Anything further off would make the filter huge.
    if (scales != nullptr && output > 3 * (static_cast<double>(input) * scales[i])) {
      invalid("a scale of {} doesn't take {} to {}", scales[i], input, output);
    }
  }
  return {computed(x, call.result, shape)};
}

double cubic_weight(double distance, double coefficient) {
  if (distance >= 2) return 0;
  if (distance > 1) return coefficient * (((distance - 5) * distance + 8) * distance - 4);
  return ((coefficient + 2) * distance - (coefficient + 3)) * distance * distance + 1;
}

std::vector<ResizeAxis> resize_axes(const op::Resize& op, const Operands& inputs,
                                    const Shape& output) {
  const size_t count = op.axes.size();
  const float* scales = read_floats(inputs[2], count, "the list of scales");
  const float* region = read_floats(inputs[3], 2 * count, "the region");
  std::vector<ResizeAxis> axes;
  for (size_t i = 0; i < count; ++i) {
    const int axis = normalize_axis(op.axes[i], output.rank());
    Stretch stretch{static_cast<double>(inputs[0]->shape[axis]), static_cast<double>(output[axis])};
    stretch.numerator = scales != nullptr ? scales[i] : stretch.output;
    stretch.denominator = scales != nullptr ? 1 : stretch.input;
    if (region != nullptr) {
      stretch.start = region[i];
      stretch.end = region[count + i];
    }
    if (changes(op, stretch)) axes.push_back(taps_of(op, axis, stretch));
  }
  std::ranges::sort(axes, {}, &ResizeAxis::axis);
  return axes;
}

bool resizes_in_fixed_point(const op::Resize& op, const TensorInfo& input, size_t changing_axes) {
  return is_quantized(input) && is_8_bit(input.type) && changing_axes <= 2 && !op.antialias &&
         op.interpolation == Interpolation::Linear && op.coordinates != Coordinates::Region;
}

std::vector<int32_t> fixed_point_weights(const ResizeAxis& axis) {
  constexpr int32_t kOne = 1 << kResizeBits;
  std::vector<int32_t> weights(axis.weights.size());
  for (size_t i = 0; i < weights.size(); i += 2) {
    weights[i + 1] = static_cast<int32_t>(std::lrint(axis.weights[i + 1] * kOne));
    weights[i] = kOne - weights[i + 1];
  }
  return weights;
}

float resize_scale(const Encoding& input, const Encoding& output, size_t axes) {
  return std::ldexp(scale_ratio(input, output), -kResizeBits * static_cast<int>(axes));
}

}  // namespace dunnock::ops
