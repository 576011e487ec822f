#include "photo_input.hpp"

#include <algorithm>
#include <cmath>

#include "console.hpp"
#include "inputs.hpp"

namespace dunnock::cli {
namespace {

/// Keeps the resizer's 32-bit offsets in range.
constexpr std::int64_t kLongestSide = 1 << 14;

struct Layout {
  Shape shape{};
  bool channels_first = false;
  int channels = 0;
  int height = 0;
  int width = 0;
};

Layout choose_layout(const Port& port, const Photo& photo) {
  Shape shape = port.info.shape;
  const auto holds_channels = [&](int axis) { return shape[axis] == 1 || shape[axis] == 3; };
  const auto refuse = [&] {
    fail(ErrorKind::InvalidInput,
         "input '{}' is {}, but a photo needs [batch,] height, width and 1 or 3 channels, with the "
         "channels first or last; give a .npy file{}",
         port.name, to_string(port.info), shape.is_static() ? "" : ", or --shape");
  };
  if ((shape.rank() != 3 && shape.rank() != 4) || !(holds_channels(-1) || holds_channels(-3))) {
    refuse();
  }
  const bool channels_first = !holds_channels(-1);
  const int height_axis = channels_first ? -2 : -3;
  // Converters write 1 for a dimension that they know nothing of.
  const auto settle = [&](int axis, int own) {
    const Shape& suggested = port.default_shape;
    if (shape[axis] == kDynamic) {
      shape[axis] = suggested.rank() == shape.rank() && suggested[axis] > 1 ? suggested[axis] : own;
    }
    if (shape[axis] < 1 || shape[axis] > kLongestSide) refuse();
    return static_cast<int>(shape[axis]);
  };
  const int height = settle(height_axis, photo.height);
  const int width = settle(height_axis + 1, photo.width);
  if (shape[0] == kDynamic) shape[0] = 1;
  return {shape, channels_first, static_cast<int>(shape[channels_first ? -3 : -1]), height, width};
}

struct Conversion {
  Normalization normalization{};
  std::string_view source{};
  /// Whether the results are the stored integers, not real values to be quantised.
  bool stored = false;
};

Conversion choose_conversion(const Port& port, const Layout& layout, const Normalization& asked) {
  const auto complete = [](const std::vector<float>& mean, const std::vector<float>& scale) {
    return Normalization{mean.empty() ? std::vector{0.0F} : mean,
                         scale.empty() ? std::vector{1.0F} : scale};
  };
  const DataType type = port.info.type;
  const bool real = is_float(type) || !port.info.quantization.empty();
  if (!asked.mean.empty() || !asked.scale.empty()) {
    return {complete(asked.mean, asked.scale), "from the flags"};
  }
  if (real && !port.mean.empty()) {
    return {complete(port.mean, port.deviation), "from the model's metadata"};
  }
  if (!real || size_of(type) == 1) {
    return {{{type == DataType::Int8 ? 128.0F : 0.0F}, {1}}, "as the stored integers", true};
  }
  constexpr std::string_view kGuess = "a guess; set --mean and --scale if the model differs";
  if (layout.channels == 1) return {{{0}, {255}}, kGuess};
  // Channels-first models mostly come from PyTorch, and use ImageNet's statistics.
  if (layout.channels_first) {
    return {{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}}, kGuess};
  }
  return {{{127.5F}, {127.5F}}, kGuess};
}

std::vector<float> for_each_channel(std::vector<float> values, int channels, const char* what) {
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail(ErrorKind::InvalidInput, "the {} has {} values, but the input has {} channel{}", what,
         values.size(), channels, channels == 1 ? "" : "s");
  }
  values.resize(channels, values[0]);
  return values;
}

std::string spell(const std::vector<float>& values) {
  std::vector<std::string> words(values.size());
  std::transform(values.begin(), values.end(), words.begin(),
                 [](float value) { return fmt::format("{:g}", value); });
  return join(words, ",");
}

/// ITU-R BT.601's weights, as image libraries use.
float luma(const std::uint8_t* rgb) {
  return std::round(static_cast<float>(299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000);
}

}  // namespace

PhotoInput photo_input(const Photo& photo, const Port& port, const Normalization& asked) {
  const Layout layout = choose_layout(port, photo);
  const Conversion conversion = choose_conversion(port, layout, asked);
  const int channels = layout.channels;
  const std::vector<float> mean = for_each_channel(conversion.normalization.mean, channels, "mean");
  const std::vector<float> scale =
      for_each_channel(conversion.normalization.scale, channels, "scale");

  const Photo resized = resize(photo, layout.width, layout.height);
  const std::size_t area = resized.pixels.size() / 3;
  const Tensor real(DataType::Float32, layout.shape);
  const std::span<float> values = real.mutable_values<float>();
  // A fixed batch holds copies of the photo.
  for (std::size_t start = 0; start < values.size(); start += area * channels) {
    for (std::size_t pixel = 0; pixel < area; ++pixel) {
      const std::uint8_t* rgb = &resized.pixels[3 * pixel];
      for (int channel = 0; channel < channels; ++channel) {
        const float level = channels == 1 ? luma(rgb) : static_cast<float>(rgb[channel]);
        const std::size_t at =
            layout.channels_first ? channel * area + pixel : pixel * channels + channel;
        values[start + at] = (level - mean[channel]) / scale[channel];
      }
    }
  }
  return {
      quantize(real, port.info.type, conversion.stored ? Quantization{} : port.info.quantization),
      fmt::format(
          "{}x{} {} {}x{}, {}, channels {}, (pixel - {}) / {} ({})", photo.width, photo.height,
          photo.width == layout.width && photo.height == layout.height ? "kept at" : "resized to",
          layout.width, layout.height, channels == 1 ? "grey" : "RGB",
          layout.channels_first ? "first" : "last", spell(conversion.normalization.mean),
          spell(conversion.normalization.scale), conversion.source)};
}

}  // namespace dunnock::cli
