#include "formats/tflite/view.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::tflite {

size_t Attributes::length() const {
  size_t total = bounds.size() + cases.size() + variable.size();
  for (const std::vector<int64_t>* list :
       {&dimensions, &spacing, &window.strides, &window.dilations, &window.pads_before,
        &window.pads_after, &window_axes.kept, &window_axes.collapsed, &window_axes.indexed}) {
    total += list->size();
  }
  return total;
}

Quantization usable_quantization(DataType type, const Shape& shape, std::vector<float> scales,
                                 std::span<const int64_t> zero_points, int axis) {
  if (!is_integer(type) || scales.empty() || (scales.size() == 1 && scales[0] == 0)) return {};
  // The scales of a bias aren't used, so nothing has checked them.
  const auto is_scale = [](float scale) { return scale >= 0 && std::isfinite(scale); };
  if (size_of(type) > 2 && !std::ranges::all_of(scales, is_scale)) return {};
  if (zero_points.size() > 1 && zero_points.size() != scales.size()) {
    invalid("there are {} scales but {} zero points", scales.size(), zero_points.size());
  }
  // Converters give a scale of 0 to a channel of zeros, and a bias its weights' axis.
  std::ranges::replace(scales, 0.0F, std::numeric_limits<float>::min());
  if (scales.size() == 1 || shape.rank() == 1) axis = 0;
  TensorInfo info{type, shape, {std::move(scales), {}, axis}};
  for (size_t i = 0; i < info.quantization.scales.size(); ++i) {
    const int64_t zero_point = zero_points.empty() ? 0 : zero_points[i % zero_points.size()];
    if (zero_point != static_cast<int32_t>(zero_point)) {
      invalid("zero point {} is out of range", zero_point);
    }
    info.quantization.zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  validate_quantization(info);
  return std::move(info.quantization);
}

}  // namespace dunnock::tflite
