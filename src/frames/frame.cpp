#include "dunnock/frame.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/isa.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "frames/layout.hpp"
#include "frames/resampler.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace frames {
namespace {

constexpr int kLevels = 256;

/// One axis of a frame of `size`, in an input of `wanted`, where `scale` of the frame's pixels
/// make one of the input's.
Extent fit_axis(int size, int wanted, double scale, Fit fit) {
  if (fit == Fit::Crop) {
    const double length = std::min<double>(wanted * scale, size);
    return {0, wanted, (size - length) / 2, length};
  }
  const int count = fit == Fit::Stretch
                        ? wanted
                        : std::clamp(static_cast<int>(std::lround(size / scale)), 1, wanted);
  return {(wanted - count) / 2, count, 0, static_cast<double>(size)};
}

float for_channel(const std::vector<float>& values, int channel, int channels, float otherwise,
                  std::string_view name) {
  if (values.empty()) return otherwise;
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail(ErrorKind::InvalidArgument, "the {} has {} values, but the input has {} channel{}", name,
         values.size(), channels, channels == 1 ? "" : "s");
  }
  return values[values.size() == 1 ? 0 : channel];
}

/// The element that each level of each channel becomes.
Tensor level_table(const Port& port, const Layout& layout, const FrameOptions& options) {
  const DataType type = port.info.type;
  Quantization quantization = port.info.quantization;
  const bool asked = !options.mean.empty() || !options.deviation.empty();
  std::vector<float> means = options.mean;
  std::vector<float> deviations = options.deviation;
  if (!asked && (is_float(type) || !quantization.empty())) {
    means = port.mean;
    deviations = port.deviation;
  }
  if (means.empty() && deviations.empty() && is_8_bit(type)) {
    quantization = {};
    if (type == DataType::Int8) means = {128};
  }
  if (quantization.per_axis()) {
    if (quantization.axis != port.info.shape.rank() - (layout.channels_first ? 3 : 1)) {
      unsupported("input '{}' is quantised along an axis that isn't its channels", port.name);
    }
    quantization.axis = 0;
  }
  std::vector<float> reals;
  for (int channel = 0; channel < layout.channels; ++channel) {
    const float mean = for_channel(means, channel, layout.channels, 0, "mean");
    const float deviation = for_channel(deviations, channel, layout.channels, 1, "deviation");
    if (!std::isfinite(mean) || !std::isnormal(deviation)) {
      fail(ErrorKind::InvalidArgument,
           "expected a finite mean and a deviation other than 0, found {} and {}", mean, deviation);
    }
    for (int level = 0; level < kLevels; ++level) {
      reals.push_back((static_cast<float>(level) - mean) / deviation);
    }
  }
  return quantize(TensorView({layout.channels, kLevels}, reals), type, quantization);
}

/// Writes `count` pixels' elements, from `Channels` rows of levels that lie `stride` apart.
template <size_t Size, int Channels>
void look_up(const uint8_t* levels, int64_t stride, int64_t count, const std::byte* table,
             std::byte* to) {
  for (int64_t pixel = 0; pixel < count; ++pixel) {
#pragma GCC unroll 3
    for (int channel = 0; channel < Channels; ++channel, to += Size) {
      std::memcpy(to, table + (channel * kLevels + levels[channel * stride + pixel]) * Size, Size);
    }
  }
}

template <int Channels>
auto look_up_for(size_t size) {
  if (size == 1) return look_up<1, Channels>;
  if (size == 2) return look_up<2, Channels>;
  return size == 4 ? look_up<4, Channels> : look_up<8, Channels>;
}

/// Writes row `y` of the first picture in `to`.
void store_row(const std::vector<uint8_t>& levels, const Tensor& table, const Layout& layout,
               int64_t y, std::byte* to) {
  const size_t size = size_of(table.type());
  const int64_t stride = std::ssize(levels) / layout.channels;
  const std::byte* elements = table.bytes().data();
  if (!layout.channels_first && layout.channels == 3) {
    return look_up_for<3>(size)(levels.data(), stride, layout.width, elements,
                                to + y * layout.width * 3 * size);
  }
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    look_up_for<1>(size)(&levels[channel * stride], 0, layout.width,
                         elements + channel * kLevels * size,
                         to + (channel * layout.height + y) * layout.width * size);
  }
}

FrameMapping fill(const Frame& frame, const std::vector<Plane>& planes, const Port& port,
                  const Layout& layout, const FrameOptions& options, std::span<std::byte> to) {
  if (options.fit > Fit::Letterbox) {
    fail(ErrorKind::InvalidArgument, "{} isn't a way to fit", static_cast<int>(options.fit));
  }
  const Tensor table = level_table(port, layout, options);
  const std::vector<Mix> mixes = mixes_for(frame, layout.channels, options.bgr);
  const auto [least, most] = std::minmax({static_cast<double>(frame.width) / layout.width,
                                          static_cast<double>(frame.height) / layout.height});
  const double scale = options.fit == Fit::Crop ? least : most;
  const Extent across = fit_axis(frame.width, layout.width, scale, options.fit);
  const Extent down = fit_axis(frame.height, layout.height, scale, options.fit);
  std::vector<Resampler> resamplers;
  resamplers.reserve(planes.size());
  for (const Plane& plane : planes) resamplers.emplace_back(plane, across, down);

  const auto& kernels = cpu::kernels<cpu::FrameKernels>(cpu::default_isa());
  const int64_t padded = round_up(across.count, cpu::kFrameBlock);
  const int64_t stride = layout.width + cpu::kFrameBlock;
  std::vector<float> components(3 * padded);
  std::vector<uint8_t> levels(layout.channels * stride, options.padding);
  const std::vector<uint8_t> bar = levels;
  for (int y = 0; y < layout.height; ++y) {
    if (y < down.first || y >= down.first + down.count) {
      store_row(bar, table, layout, y, to.data());
      continue;
    }
    float* next = components.data();
    for (Resampler& resampler : resamplers) next = resampler.row(kernels, y - down.first, next);
    for (int channel = 0; channel < layout.channels; ++channel) {
      uint8_t* row = &levels[channel * stride + across.first];
      kernels.mix_levels(components.data(), padded, mixes[channel].data(), row);
      std::fill(row + across.count, row + padded, options.padding);
    }
    store_row(levels, table, layout, y, to.data());
  }
  const size_t picture = size_of(table.type()) * layout.channels * layout.height * layout.width;
  for (size_t at = picture; at < to.size(); at += picture) std::memcpy(&to[at], to.data(), picture);

  const double scale_x = across.length / across.count;
  const double scale_y = down.length / down.count;
  return {layout.width,
          layout.height,
          static_cast<float>(scale_x),
          static_cast<float>(scale_y),
          static_cast<float>(across.start - across.first * scale_x),
          static_cast<float>(down.start - down.first * scale_y)};
}

/// The layout of `tensor`, which must suit the port in all but its batch.
Layout buffer_layout(const Port& port, const TensorView& tensor, std::optional<bool> first) {
  const Shape& shape = tensor.shape();
  const Shape& wanted = port.info.shape;
  bool suits = tensor.type() == port.info.type;
  if (wanted.has_rank()) {
    first = choose_layout(port, 1, 1, first).channels_first;
    suits = suits && shape.rank() >= 3;
    for (int axis = -3; suits && axis < 0; ++axis) {
      suits = wanted[axis] == kDynamic || wanted[axis] == shape[axis];
    }
  }
  if (!suits) {
    fail(ErrorKind::InvalidArgument, "the buffer is {}{}, but input '{}' is {}",
         to_string(tensor.type()), to_string(shape), port.name, to_string(port.info));
  }
  return choose_layout({.name = port.name, .info = {tensor.type(), shape}}, 1, 1, first);
}

}  // namespace
}  // namespace frames

FrameInput frame_input(const Frame& frame, const Port& port, const FrameOptions& options) {
  return runtime::guarded([&] {
    const std::vector<frames::Plane> planes = frames::planes_of(frame);
    const frames::Layout layout =
        frames::choose_layout(port, frame.width, frame.height, options.channels_first);
    if (byte_count(port.info.type, layout.shape) > Limits{}.tensor_bytes) {
      fail(ErrorKind::Limit, "input '{}' would be {}, which is over {} bytes", port.name,
           to_string(layout.shape), Limits{}.tensor_bytes);
    }
    const Tensor tensor = uninitialized_tensor(port.info.type, layout.shape);
    return FrameInput{tensor,
                      frames::fill(frame, planes, port, layout, options, tensor.mutable_bytes())};
  });
}

FrameMapping frame_input_into(const Frame& frame, const Port& port, const MutableTensorView& tensor,
                              const FrameOptions& options) {
  return runtime::guarded([&] {
    return frames::fill(frame, frames::planes_of(frame), port,
                        frames::buffer_layout(port, tensor, options.channels_first), options,
                        tensor.mutable_bytes());
  });
}

}  // namespace dunnock
