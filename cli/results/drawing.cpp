#include "results/drawing.hpp"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_easy_font.h>
#pragma GCC diagnostic pop

#include <algorithm>
#include <cmath>

#include "core/unicode.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

using Colour = std::array<std::uint8_t, 3>;

/// The font's letters, with their descenders, and a margin.
constexpr int kTagHeight = 12;
constexpr int kTagMargin = 2;

/// Light colours, for black text. Each class's hue is the golden angle on from the last one's.
Colour colour_of(std::int64_t index) {
  const double hue = std::fmod(static_cast<double>(index) * 0.381966, 1.0) * 6;
  Colour colour{};
  for (int channel = 0; channel < 3; ++channel) {
    const double distance = std::abs(std::fmod(hue + 9 - 2 * channel, 6.0) - 3);
    colour[channel] = static_cast<std::uint8_t>(80 + 175 * std::clamp(2 - distance, 0.0, 1.0));
  }
  return colour;
}

struct Rectangle {
  int left = 0;
  int top = 0;
  int right = 0;
  int bottom = 0;

  [[nodiscard]] bool meets(const Rectangle& other) const {
    return left < other.right && other.left < right && top < other.bottom && other.top < bottom;
  }
};

void fill(Photo& photo, const Rectangle& area, const Colour& colour) {
  for (std::int64_t y = std::max(area.top, 0); y < std::min(area.bottom, photo.height); ++y) {
    for (std::int64_t x = std::max(area.left, 0); x < std::min(area.right, photo.width); ++x) {
      std::ranges::copy(colour, &photo.pixels[3 * (y * photo.width + x)]);
    }
  }
}

/// The font has only ASCII.
std::string tag_text(const Detection& detection) {
  const std::string label = shortened(
      detection.label.empty() ? fmt::format("class {}", detection.index) : detection.label);
  std::string text;
  for (std::size_t at = 0; at < label.size();
       at += std::max<std::size_t>(character_size(std::string_view(label).substr(at)), 1)) {
    text += label[at] >= ' ' && label[at] <= '~' ? label[at] : '?';
  }
  return fmt::format("{} {:.2f}", text, detection.score);
}

/// The font gives each stroke as a rectangle's four corners.
void write(Photo& photo, std::string text, int left, int top, int scale) {
  struct GlyphVertex {
    float x, y, z;
    std::uint32_t colour;
  };
  constexpr std::size_t kMostStrokes = 16;
  std::vector<std::array<GlyphVertex, 4>> strokes(kMostStrokes * text.size());
  strokes.resize(stb_easy_font_print(0, 0, text.data(), nullptr, strokes.data(),
                                     static_cast<int>(strokes.size() * sizeof strokes[0])));
  const auto scaled = [&](float place) { return static_cast<int>(place) * scale; };
  for (const auto& stroke : strokes) {
    fill(photo,
         {left + scaled(stroke[0].x), top + scaled(stroke[0].y), left + scaled(stroke[2].x),
          top + scaled(stroke[2].y)},
         {0, 0, 0});
  }
}

Rectangle rounded(const std::array<float, 4>& box) {
  const auto edge = [&](int index) { return static_cast<int>(std::lround(box[index])); };
  return {edge(0), edge(1), edge(2), edge(3)};
}

}  // namespace

void draw_detections(Photo& photo, const std::vector<Detection>& detections) {
  // So that a label is as readable on a large photo, once that is shrunk to fit a screen.
  const int side =
      std::min(std::max(photo.width, photo.height), 4 * std::min(photo.width, photo.height));
  const int scale = 1 + (side + 100) / 500;
  const int line = scale + 1;
  for (const Detection& detection : detections) {
    const Rectangle box = rounded(detection.box);
    const Colour colour = colour_of(detection.index);
    fill(photo, {box.left, box.top, box.right, box.top + line}, colour);
    fill(photo, {box.left, box.bottom - line, box.right, box.bottom}, colour);
    fill(photo, {box.left, box.top, box.left + line, box.bottom}, colour);
    fill(photo, {box.right - line, box.top, box.right, box.bottom}, colour);
  }
  std::vector<Rectangle> tags;
  for (const Detection& detection : detections) {
    const Rectangle box = rounded(detection.box);
    std::string text = tag_text(detection);
    const int width = (stb_easy_font_width(text.data()) + 2 * kTagMargin) * scale;
    const int height = kTagHeight * scale;
    const int left = std::max(std::min(box.left, photo.width - width), 0);
    // Above the box if there is room, or else down its side, clear of better detections' tags.
    Rectangle tag{left, std::max(box.top - height, 0), left + width};
    tag.bottom = tag.top + height;
    const auto taken = [&] {
      return std::ranges::any_of(tags, [&](const Rectangle& other) { return tag.meets(other); });
    };
    while (taken() && tag.bottom + height <= std::min(box.bottom + height, photo.height)) {
      tag.top += height;
      tag.bottom += height;
    }
    if (taken()) continue;
    tags.push_back(tag);
    fill(photo, tag, colour_of(detection.index));
    write(photo, text, tag.left + kTagMargin * scale, tag.top + kTagMargin * scale, scale);
  }
}

void draw_mask(Photo& photo, const std::vector<std::uint8_t>& mask) {
  const std::string palette = mask_palette();
  for (std::size_t at = 0; at < photo.pixels.size(); ++at) {
    const std::uint8_t index = mask[at / 3];
    if (index == 0 || index == Segmentation::kUnseen) continue;
    const auto tint = static_cast<std::uint8_t>(palette[std::size_t{3} * index + at % 3]);
    photo.pixels[at] = static_cast<std::uint8_t>((photo.pixels[at] + tint) / 2);
  }
}

std::string mask_palette() {
  std::string palette;
  for (int index = 0; index <= Segmentation::kUnseen; ++index) {
    const Colour colour = index == 0                       ? Colour{}
                          : index == Segmentation::kUnseen ? Colour{128, 128, 128}
                                                           : colour_of(index);
    palette.append(colour.begin(), colour.end());
  }
  return palette;
}

}  // namespace dunnock::cli
