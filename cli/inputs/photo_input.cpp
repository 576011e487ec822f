#include "inputs/photo_input.hpp"

#include <algorithm>

#include "frames/layout.hpp"
#include "frames/scaling.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

Frame frame_of(const Photo& photo) {
  if (photo.deep.empty()) return {PixelFormat::Rgb, photo.width, photo.height, photo.pixels};
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(photo.deep.data());
  return {
      PixelFormat::Rgb16, photo.width, photo.height, {bytes, std::span(photo.deep).size_bytes()}};
}

std::string spell(std::vector<float> values) {
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  std::vector<std::string> words(values.size());
  std::transform(values.begin(), values.end(), words.begin(),
                 [](float value) { return fmt::format("{:g}", value); });
  return join(words, ",");
}

std::string_view spell(Fit fit) {
  return fit == Fit::Stretch ? "resized to" : fit == Fit::Crop ? "cropped to" : "letterboxed to";
}

}  // namespace

PhotoInput photo_input(Photo photo, const Port& described, const CommandArguments& arguments) {
  Port port = described;
  port.bgr &= !arguments.rgb;
  FrameOptions asked = arguments.photo;
  const frames::PictureLayout layout = frames::choose_layout(port, photo.width, photo.height, {});
  const std::optional<frames::Scaling> said = frames::choose_scaling(port, layout.channels, asked);
  if (!said && arguments.only_timed) asked.pixels = Pixels::ZeroToOne;
  const frames::Scaling chosen =
      said.value_or(frames::Scaling{{0}, {255}, "any levels serve for timing"});
  const FrameInput input = frame_input(frame_of(photo), port, asked);

  const bool kept = photo.width == layout.width && photo.height == layout.height;
  const bool bgr = asked.bgr || port.bgr;
  const char* grey = arguments.rgb ? "grey (so --rgb has no effect)" : "grey";
  std::string choices =
      fmt::format("{}x{} {} {}x{}, {}, channels {}, (pixel - {}) / {} ({})", photo.width,
                  photo.height, kept ? "kept at" : spell(asked.fit), layout.width, layout.height,
                  layout.channels == 1 ? grey
                  : bgr                ? "BGR"
                                       : "RGB",
                  layout.channels_first ? "first" : "last", spell(chosen.mean),
                  spell(chosen.deviation), chosen.source);
  return {std::move(photo), input.tensor, input.mapping, std::move(choices)};
}

}  // namespace dunnock::cli
