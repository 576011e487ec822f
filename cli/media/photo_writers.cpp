#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb/stb_image_write.h>
#include <strings.h>

#include <algorithm>
#include <new>

#include "dunnock/error.hpp"
#include "media/photo.hpp"

namespace dunnock::cli {
namespace {

constexpr int kJpegQuality = 92;

void append(void* file, void* bytes, int size) {
  static_cast<std::string*>(file)->append(static_cast<const char*>(bytes), size);
}

std::string png_of(int width, int height, int channels, const std::uint8_t* pixels) {
  std::string file;
  if (stbi_write_png_to_func(append, &file, width, height, channels, pixels, 0) == 0) {
    throw std::bad_alloc();
  }
  return file;
}

std::string big_endian(std::uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

/// `body` is a PNG chunk's type and then its data.
std::string chunk(std::string body) {
  const auto size = static_cast<int>(body.size());
  const std::uint32_t checksum = stbiw__crc32(reinterpret_cast<std::uint8_t*>(body.data()), size);
  return big_endian(size - 4) + body + big_endian(checksum);
}

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() && strncasecmp(&path[path.size() - extension.size()],
                                                        extension.data(), extension.size()) == 0;
}

}  // namespace

bool is_png_path(std::string_view path) { return has_extension(path, ".png"); }

bool is_jpeg_path(std::string_view path) {
  return has_extension(path, ".jpg") || has_extension(path, ".jpeg");
}

std::string encode_png(const Photo& photo) {
  return png_of(photo.width, photo.height, 3, photo.pixels.data());
}

std::string encode_jpeg(const Photo& photo) {
  if (std::max(photo.width, photo.height) > UINT16_MAX) {
    throw Error(ErrorKind::Limit, "a JPEG's sides are at most 65535 pixels; use .png");
  }
  std::string file;
  stbi_write_jpg_to_func(append, &file, photo.width, photo.height, 3, photo.pixels.data(),
                         kJpegQuality);
  return file;
}

// stb writes no palettes, but a grey PNG differs only in a byte of its header and in that chunk.
std::string encode_indexed_png(int width, int height, const std::vector<std::uint8_t>& indices,
                               std::string_view palette) {
  constexpr std::size_t kSignature = 8;
  constexpr std::size_t kHeader = 17;
  constexpr std::size_t kColourType = 13;
  constexpr char kIndexed = 3;
  std::string file = png_of(width, height, 1, indices.data());
  std::string header = file.substr(kSignature + 4, kHeader);
  header[kColourType] = kIndexed;
  return file.replace(kSignature, kHeader + 8,
                      chunk(header) + chunk(std::string("PLTE").append(palette)));
}

}  // namespace dunnock::cli
