#include "dunnock/frame.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/types.hpp"
#include "frames/layout.hpp"
#include "frames/resampler.hpp"
#include "frames/scaling.hpp"
#include "runtime/guarded.hpp"
#include "runtime/registry.hpp"

namespace dunnock {
namespace frames {
namespace {

/// A Level is a byte, or 16 bits for a frame that has as many.
template <typename Level>
constexpr int kLevels = 1 << 8 * sizeof(Level);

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

/// The element that each of `levels` levels of each channel becomes.
Tensor level_table(const Port& port, const PictureLayout& layout, const FrameOptions& options,
                   int levels) {
  const std::optional<Scaling> scaling = choose_scaling(port, layout.channels, options);
  if (!scaling) {
    fail(ErrorKind::InvalidInput,
         "the model doesn't say how input '{}' wants a picture's levels, and a wrong guess gives "
         "wrong answers. Say which with --pixels 0..1|-1..1|0..255|imagenet (pixels= in Python, "
         "FrameOptions::pixels in C++), or give a mean and a scale",
         port.name);
  }
  const DataType type = port.info.type;
  Quantization quantization = scaling->stored ? Quantization{} : port.info.quantization;
  if (quantization.per_axis()) {
    if (quantization.axis != port.info.shape.rank() - (layout.channels_first ? 3 : 1)) {
      unsupported("input '{}' is quantised along an axis that isn't its channels", port.name);
    }
    quantization.axis = 0;
  }
  const int to_a_byte = scaling->stored && type == DataType::UInt16 ? 1 : levels / 255;
  std::vector<float> reals;
  for (int channel = 0; channel < layout.channels; ++channel) {
    for (int level = 0; level < levels; ++level) {
      reals.push_back(
          (static_cast<float>(level) / static_cast<float>(to_a_byte) - scaling->mean[channel]) /
          scaling->deviation[channel]);
    }
  }
  return quantize(TensorView({layout.channels, levels}, reals), type, quantization);
}

/// Writes `count` pixels' elements, from `Channels` rows of levels that lie `stride` apart.
template <typename Level, size_t Size, int Channels>
void look_up(const Level* levels, int64_t stride, int64_t count, const std::byte* table,
             std::byte* to) {
  for (int64_t pixel = 0; pixel < count; ++pixel) {
#pragma GCC unroll 3
    for (int channel = 0; channel < Channels; ++channel, to += Size) {
      std::memcpy(to, table + (channel * kLevels<Level> + levels[channel * stride + pixel]) * Size,
                  Size);
    }
  }
}

template <typename Level, int Channels>
auto look_up_for(size_t size) {
  if (size == 1) return look_up<Level, 1, Channels>;
  if (size == 2) return look_up<Level, 2, Channels>;
  return size == 4 ? look_up<Level, 4, Channels> : look_up<Level, 8, Channels>;
}

/// Writes row `y` of the first picture in `to`.
template <typename Level>
void store_row(const std::vector<Level>& levels, const Tensor& table, const PictureLayout& layout,
               int64_t y, std::byte* to) {
  const size_t size = size_of(table.type());
  const int64_t stride = std::ssize(levels) / layout.channels;
  const std::byte* elements = table.bytes().data();
  if (!layout.channels_first && layout.channels == 3) {
    return look_up_for<Level, 3>(size)(levels.data(), stride, layout.width, elements,
                                       to + y * layout.width * 3 * size);
  }
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    look_up_for<Level, 1>(size)(&levels[channel * stride], 0, layout.width,
                                elements + channel * kLevels<Level> * size,
                                to + (channel * layout.height + y) * layout.width * size);
  }
}

/// As FrameKernels::mix_levels does for bytes.
void mix_deep_levels(const float* planes, int64_t count, const Mix& mix, uint16_t* to) {
  for (int64_t index = 0; index < count; ++index) {
    float level = mix[3];
    for (int plane = 0; plane < 3; ++plane) level += planes[plane * count + index] * mix[plane];
    to[index] = static_cast<uint16_t>(std::nearbyint(std::clamp(level, 0.0F, 65535.0F)));
  }
}

template <typename Level>
FrameMapping fill_levels(const Frame& frame, const std::vector<PixelPlane>& planes,
                         const Port& port, const PictureLayout& layout, const FrameOptions& options,
                         std::span<std::byte> to) {
  if (options.fit > Fit::Letterbox) {
    fail(ErrorKind::InvalidArgument, "{} isn't a way to fit", static_cast<int>(options.fit));
  }
  const Tensor table = level_table(port, layout, options, kLevels<Level>);
  const std::vector<Mix> mixes = mixes_for(frame, layout.channels, options.bgr || port.bgr);
  const auto [least, most] = std::minmax({static_cast<double>(frame.width) / layout.width,
                                          static_cast<double>(frame.height) / layout.height});
  const double scale = options.fit == Fit::Crop ? least : most;
  const Extent across = fit_axis(frame.width, layout.width, scale, options.fit);
  const Extent down = fit_axis(frame.height, layout.height, scale, options.fit);
  std::vector<Resampler> resamplers;
  resamplers.reserve(planes.size());
  for (const PixelPlane& plane : planes) resamplers.emplace_back(plane, across, down);

  const FrameKernels& kernels = runtime::frame_kernels();
  const int64_t padded = round_up(across.count, kFrameBlock);
  const int64_t stride = layout.width + kFrameBlock;
  std::vector<float> components(3 * padded);
  const auto padding = static_cast<Level>(options.padding * (kLevels<Level> / 255));
  std::vector<Level> levels(layout.channels * stride, padding);
  const std::vector<Level> bar = levels;
  for (int y = 0; y < layout.height; ++y) {
    if (y < down.first || y >= down.first + down.count) {
      store_row(bar, table, layout, y, to.data());
      continue;
    }
    float* next = components.data();
    for (Resampler& resampler : resamplers) next = resampler.row(kernels, y - down.first, next);
    for (int channel = 0; channel < layout.channels; ++channel) {
      Level* row = &levels[channel * stride + across.first];
      if constexpr (sizeof(Level) == 1) {
        kernels.mix_levels(components.data(), padded, mixes[channel].data(), row);
      } else {
        mix_deep_levels(components.data(), padded, mixes[channel], row);
      }
      std::fill(row + across.count, row + padded, padding);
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
          static_cast<float>(down.start - down.first * scale_y),
          frame.width,
          frame.height,
          layout.channels_first};
}

FrameMapping fill(const Frame& frame, const std::vector<PixelPlane>& planes, const Port& port,
                  const PictureLayout& layout, const FrameOptions& options,
                  std::span<std::byte> to) {
  const auto function = planes[0].depth == 1 ? fill_levels<uint8_t> : fill_levels<uint16_t>;
  return function(frame, planes, port, layout, options, to);
}

/// The layout of `tensor`, which must suit the port in all but its batch.
PictureLayout buffer_layout(const Port& port, const TensorView& tensor, std::optional<bool> first) {
  const Shape& shape = tensor.shape();
  const Shape& wanted = port.info.shape;
  bool suits = tensor.type() == port.info.type;
  if (wanted.has_rank()) {
    // The buffer shows the channels, if the port leaves both of their places open.
    const bool open = wanted.rank() == 4 && wanted[-1] == kDynamic && wanted[-3] == kDynamic;
    if (!open) first = choose_layout(port, 1, 1, first).channels_first;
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

FrameOptions frame_options_for(Head head) {
  if (head == Head::None) return {};
  return {.fit = Fit::Letterbox, .bgr = head == Head::Yolox, .head = head};
}

FrameInput frame_input(const Frame& frame, const Port& port, const FrameOptions& options) {
  return runtime::guarded([&] {
    const std::vector<frames::PixelPlane> planes = frames::planes_of(frame);
    const frames::PictureLayout layout =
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
