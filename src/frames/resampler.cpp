#include "frames/resampler.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace dunnock::frames {
namespace {

/// As FrameKernels::blend_rows does for bytes.
void blend_deep_rows(const uint8_t* from, int64_t stride, const float* weights, int64_t taps,
                     int64_t count, float* to) {
  std::fill_n(to, count, 0.0F);
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t index = 0; index < count; ++index) {
      uint16_t level = 0;
      std::memcpy(&level, from + tap * stride + index * sizeof level, sizeof level);
      to[index] += static_cast<float>(level) * weights[tap];
    }
  }
}

}  // namespace

Resampler::Filter Resampler::filter(const Extent& extent, int subsampling, int size) {
  const double scale = extent.length / subsampling / extent.count;
  const double radius = std::max(scale, 1.0);
  // In pixels' numbers, so that a pixel's own centre is a whole number.
  const auto centre = [&](int index) {
    return std::clamp(extent.start / subsampling + (index + 0.5) * scale - 0.5, 0.0, size - 1.0);
  };
  const auto first = [&](int index) {
    return static_cast<int64_t>(std::max(std::floor(centre(index) - radius) + 1, 0.0));
  };
  Filter filter;
  for (int index = 0; index < extent.count; ++index) {
    const auto end = static_cast<int64_t>(std::ceil(centre(index) + radius));
    filter.taps = std::max(filter.taps, std::min<int64_t>(end, size) - first(index));
  }
  filter.weights.reserve(round_up(extent.count, kFrameBlock) * filter.taps);
  for (int index = 0; index < extent.count; ++index) {
    const int64_t start = std::min(first(index), size - filter.taps);
    const double middle = centre(index) - static_cast<double>(start);
    const auto weight = [&](int64_t tap) {
      return std::max(radius - std::abs(static_cast<double>(tap) - middle), 0.0);
    };
    double sum = 0;
    for (int64_t tap = 0; tap < filter.taps; ++tap) sum += weight(tap);
    for (int64_t tap = 0; tap < filter.taps; ++tap) {
      filter.weights.push_back(static_cast<float>(weight(tap) / sum));
    }
    filter.firsts.push_back(static_cast<int32_t>(start));
  }
  return filter;
}

Resampler::Resampler(const PixelPlane& plane, const Extent& across, const Extent& down)
    : plane_(plane),
      across_(filter(across, plane.subsampling, plane.width)),
      down_(filter(down, plane.subsampling, plane.height)),
      first_column_(across_.firsts.front()),
      columns_(across_.firsts.back() + across_.taps - first_column_),
      sums_(columns_ * plane.step + 3) {
  for (int32_t& first : across_.firsts) first -= static_cast<int32_t>(first_column_);
  across_.firsts.resize(round_up(across.count, kFrameBlock));
  across_.weights.resize(across_.firsts.size() * across_.taps);
}

float* Resampler::row(const FrameKernels& kernels, int index, float* to) {
  const uint8_t* from = plane_.data + down_.firsts[index] * plane_.stride +
                        first_column_ * plane_.step * plane_.depth;
  const auto blend_rows = plane_.depth == 1 ? kernels.blend_rows : blend_deep_rows;
  blend_rows(from, plane_.stride, &down_.weights[index * down_.taps], down_.taps,
             columns_ * plane_.step, sums_.data());
  const int64_t count = std::ssize(across_.firsts);
  kernels.blend_columns({sums_.data(), plane_.step, across_.taps, across_.firsts.data(),
                         across_.weights.data(), count, plane_.components, to});
  return to + plane_.components * count;
}

}  // namespace dunnock::frames
