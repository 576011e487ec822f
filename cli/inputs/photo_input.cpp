#include "inputs/photo_input.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "frames/layout.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

struct Normalization {
  std::vector<float> mean{};
  std::vector<float> scale{};
  std::string_view source{};
  /// Whether the results are the stored integers, not real values to be quantised.
  bool stored = false;
};

Normalization choose_normalization(const Port& port, const frames::Layout& layout,
                                   const FrameOptions& asked, Head head) {
  const auto complete = [](const std::vector<float>& mean, const std::vector<float>& scale,
                           std::string_view source) {
    return Normalization{mean.empty() ? std::vector{0.0F} : mean,
                         scale.empty() ? std::vector{1.0F} : scale, source};
  };
  const DataType type = port.info.type;
  const bool real = is_float(type) || is_quantized(port.info);
  if (!asked.mean.empty() || !asked.deviation.empty()) {
    return complete(asked.mean, asked.deviation, "from the flags");
  }
  if (real && (!port.mean.empty() || !port.deviation.empty())) {
    return complete(port.mean, port.deviation, "from the model's metadata");
  }
  if (!real || is_8_bit(type)) {
    return {{type == DataType::Int8 ? 128.0F : 0.0F}, {1}, "as the stored integers", true};
  }
  if (head != Head::None)
    return {{0}, {head == Head::Yolox ? 1.0F : 255.0F}, "as is usual for --head"};
  constexpr std::string_view kGuess = "a guess; set --mean and --scale if the model differs";
  if (layout.channels == 1) return {{0}, {255}, kGuess};
  if (!layout.channels_first) return {{127.5F}, {127.5F}, kGuess};
  // Channels-first models mostly come from PyTorch, and use ImageNet's statistics.
  Normalization imagenet{{123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}, kGuess};
  if (asked.bgr) {
    std::ranges::reverse(imagenet.mean);
    std::ranges::reverse(imagenet.scale);
  }
  return imagenet;
}

std::string spell(const std::vector<float>& values) {
  std::vector<std::string> words(values.size());
  std::transform(values.begin(), values.end(), words.begin(),
                 [](float value) { return fmt::format("{:g}", value); });
  return join(words, ",");
}

std::string_view spell(Fit fit) {
  return fit == Fit::Stretch ? "resized to" : fit == Fit::Crop ? "cropped to" : "letterboxed to";
}

}  // namespace

PhotoInput photo_input(Photo photo, const Port& port, const Arguments& arguments) {
  FrameOptions asked = arguments.photo;
  const Head head = arguments.head;
  const frames::Layout layout = frames::choose_layout(port, photo.width, photo.height, {});
  const Normalization chosen = choose_normalization(port, layout, asked, head);
  if (!chosen.stored) {
    asked.mean = chosen.mean;
    asked.deviation = chosen.scale;
  }
  const FrameInput input =
      frame_input({PixelFormat::Rgb, photo.width, photo.height, photo.pixels}, port, asked);
  const bool kept = photo.width == layout.width && photo.height == layout.height;
  std::string choices =
      fmt::format("{}x{} {} {}x{}, {}, channels {}, (pixel - {}) / {} ({})", photo.width,
                  photo.height, kept ? "kept at" : spell(asked.fit), layout.width, layout.height,
                  layout.channels == 1 ? "grey"
                  : asked.bgr          ? "BGR"
                                       : "RGB",
                  layout.channels_first ? "first" : "last", spell(chosen.mean), spell(chosen.scale),
                  chosen.source);
  return {std::move(photo), input.tensor, input.mapping, layout.channels_first, std::move(choices)};
}

}  // namespace dunnock::cli
