#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::cli {

/// Rows of red, green and blue bytes, from the top.
struct Photo {
  int width = 0;
  int height = 0;
  std::vector<std::uint8_t> pixels{};
  /// The same levels from 0 to 65535, if the file has more than 8 bits for each. Otherwise empty.
  std::vector<std::uint16_t> deep{};
};

/// Whether the bytes begin as a PNG, JPEG or BMP file does.
bool is_photo(std::string_view bytes);

/// The photo as a viewer shows it: upright, and on white where it is transparent.
Photo decode_photo(std::string_view bytes);

/// By the extension, in either case.
bool is_png_path(std::string_view path);
bool is_jpeg_path(std::string_view path);

std::string encode_png(const Photo& photo);
std::string encode_jpeg(const Photo& photo);

/// A PNG whose pixels are `indices` into `palette`, which has 256 RGB colours.
std::string encode_indexed_png(int width, int height, const std::vector<std::uint8_t>& indices,
                               std::string_view palette);

}  // namespace dunnock::cli
