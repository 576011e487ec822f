#include "frames/scaling.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::frames {
namespace {

/// Of levels from 0 to 1, no picture has a mean above 1, or a deviation outside these.
constexpr float kLeastUnitDeviation = 0.02F;
constexpr float kMostUnitDeviation = 1;

float for_channel(const std::vector<float>& values, int channel, int channels, float otherwise,
                  std::string_view name) {
  if (values.empty()) return otherwise;
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail(ErrorKind::InvalidArgument, "the {} has {} values, but the input has {} channel{}", name,
         values.size(), channels, channels == 1 ? "" : "s");
  }
  return values[values.size() == 1 ? 0 : channel];
}

Scaling scaling_of(Pixels pixels, int channels, bool bgr) {
  const auto each = [&](float mean, float deviation) {
    return Scaling{std::vector(channels, mean), std::vector(channels, deviation)};
  };
  switch (pixels) {
    case Pixels::ZeroToOne: return each(0, 255);
    case Pixels::MinusOneToOne: return each(127.5F, 127.5F);
    case Pixels::ZeroTo255: return each(0, 1);
    case Pixels::ImageNet: {
      if (channels != 3) {
        fail(ErrorKind::InvalidArgument,
             "ImageNet's statistics are of colours, and the input is grey");
      }
      Scaling imagenet{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}};
      if (bgr) {
        std::ranges::reverse(imagenet.mean);
        std::ranges::reverse(imagenet.deviation);
      }
      return imagenet;
    }
  }
  fail(ErrorKind::InvalidArgument, "{} isn't a way to scale pixels", static_cast<int>(pixels));
}

/// The levels that a mean and a deviation are meant for.
enum class Meant { ForBytes, ForUnit, Unclear };

Meant meant_for(const Scaling& given) {
  const auto is_fraction = [](float value) { return value > 0 && value < 1; };
  const bool unit_mean =
      std::ranges::any_of(given.mean, is_fraction) && std::ranges::max(given.mean) <= 1;
  const auto [least, most] = std::ranges::minmax(given.deviation);
  if (unit_mean && least >= kLeastUnitDeviation && most <= kMostUnitDeviation)
    return Meant::ForUnit;
  return unit_mean || std::ranges::any_of(given.deviation, is_fraction) ? Meant::Unclear
                                                                        : Meant::ForBytes;
}

/// The levels that `given` applies to.
Pixels levels_for(const Scaling& given, std::optional<Pixels> pixels) {
  const Meant meant = meant_for(given);
  const auto refuse = [&](std::string_view why) {
    fail(ErrorKind::InvalidArgument, "a mean of {:g} and a scale of {:g} ({}) {}", given.mean[0],
         given.deviation[0], given.source, why);
  };
  if (!pixels) {
    if (meant == Meant::Unclear) {
      refuse(
          "suit neither levels of 0 to 255 nor of 0 to 1. The scale divides, so 1/255 is written "
          "255. If they are right, name their levels with --pixels (pixels= in Python)");
    }
    return meant == Meant::ForUnit ? Pixels::ZeroToOne : Pixels::ZeroTo255;
  }
  if (pixels == Pixels::ImageNet) refuse("would come on top of ImageNet's; give one or the other");
  if (pixels == Pixels::ZeroTo255 && meant == Meant::ForUnit) {
    refuse("are meant for pixels of 0..1, not 0..255");
  }
  // Twice the width of -1 to 1.
  constexpr float kMostForUnit = 4;
  if (pixels != Pixels::ZeroTo255 &&
      std::max(std::ranges::max(given.mean), std::ranges::max(given.deviation)) > kMostForUnit) {
    refuse("are meant for pixels of 0..255");
  }
  return *pixels;
}

Scaling stated(const std::vector<float>& means, const std::vector<float>& deviations,
               std::optional<Pixels> pixels, int channels, std::string_view source) {
  Scaling given{.source = source};
  for (int channel = 0; channel < channels; ++channel) {
    const float mean = for_channel(means, channel, channels, 0, "mean");
    const float deviation = for_channel(deviations, channel, channels, 1, "deviation");
    if (!std::isfinite(mean) || !std::isnormal(deviation)) {
      fail(ErrorKind::InvalidArgument,
           "expected a finite mean and a deviation other than 0, found {} and {}", mean, deviation);
    }
    given.mean.push_back(mean);
    given.deviation.push_back(deviation);
  }
  const Scaling levels = scaling_of(levels_for(given, pixels), channels, false);
  for (int channel = 0; channel < channels; ++channel) {
    given.mean[channel] = levels.mean[channel] + given.mean[channel] * levels.deviation[channel];
    given.deviation[channel] *= levels.deviation[channel];
  }
  return given;
}

/// Whether the input's steps span just what ImageNet's statistics make of black and white. No one
/// step then stands for a level, as each colour has its own mean.
bool spans_imagenet(const TensorInfo& info) {
  if (info.quantization.scales.size() != 1) return false;
  const IntegerRange range = range_of(info.type);
  const auto is_near = [&](int64_t stored, float real) {
    const float step = info.quantization.scales[0];
    return std::abs(static_cast<float>(stored - info.quantization.zero_points[0]) * step - real) <
           step;
  };
  const Scaling imagenet = scaling_of(Pixels::ImageNet, 3, false);
  return is_near(range.low, -imagenet.mean[0] / imagenet.deviation[0]) &&
         is_near(range.high, (255 - imagenet.mean[2]) / imagenet.deviation[2]);
}

}  // namespace

std::optional<Scaling> choose_scaling(const Port& port, int channels, const FrameOptions& options) {
  const auto named = [&](Pixels pixels, std::string_view source) {
    Scaling scaling = scaling_of(pixels, channels, options.bgr || port.bgr);
    scaling.source = source;
    return scaling;
  };
  const DataType type = port.info.type;
  const bool real = is_float(type) || is_quantized(port.info);
  if (!options.mean.empty() || !options.deviation.empty()) {
    return stated(options.mean, options.deviation, options.pixels, channels, "as given");
  }
  if (options.pixels) {
    if (!real && options.pixels != Pixels::ZeroTo255) {
      fail(ErrorKind::InvalidArgument,
           "input '{}' holds plain integers, which can't be fractions of a pixel; they take 0..255",
           port.name);
    }
    if (real) return named(*options.pixels, "as given");
  }
  if (real && (!port.mean.empty() || !port.deviation.empty())) {
    return stated(port.mean, port.deviation, {}, channels, "from the model's metadata");
  }
  if (is_8_bit(type) && channels == 3 && spans_imagenet(port.info)) {
    return named(Pixels::ImageNet, "as the input's range shows");
  }
  if (!real || is_8_bit(type)) {
    return Scaling{std::vector(channels, type == DataType::Int8 ? 128.0F : 0.0F),
                   std::vector(channels, 1.0F), "as the stored integers", true};
  }
  if (options.head == Head::None) return std::nullopt;
  return named(options.head == Head::Yolox ? Pixels::ZeroTo255 : Pixels::ZeroToOne,
               "as is usual for the head");
}

}  // namespace dunnock::frames
