#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace dunnock::cli {

/// Rows of red, green and blue bytes, from the top.
struct Photo {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels{};
};

/// Whether the bytes begin as a PNG, JPEG or BMP file does.
bool is_photo(std::string_view bytes);

/// The photo as a viewer shows it: upright, and on white where it is transparent.
Photo decode_photo(std::string_view bytes);

/// Stretches the photo, with a bilinear filter that widens when it shrinks.
Photo resize(const Photo& photo, int width, int height);

}  // namespace dunnock::cli
