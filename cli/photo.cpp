#include "photo.hpp"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

#include <cstring>
#include <limits>
#include <memory>
#include <new>

#include "console.hpp"

namespace dunnock::cli {
namespace {

/// Above any camera's. A small file may claim far more, which stb would try to allocate.
constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;

/// EXIF's code, 1 to 8, for how the stored rows lie in the scene.
int orientation(const std::uint8_t* data, int size) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(data, size), exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return code >= 1 && code <= 8 ? code : 1;
}

Photo upright(const std::uint8_t* rgba, int width, int height, int code) {
  const bool transposed = code >= 5;
  const bool from_right = code == 2 || code == 3 || code == 7 || code == 8;
  const bool from_bottom = code == 3 || code == 4 || code == 6 || code == 7;
  Photo photo{transposed ? height : width, transposed ? width : height};
  photo.pixels.resize(std::size_t{3} * width * height);
  std::uint8_t* to = photo.pixels.data();
  for (int y = 0; y < photo.height; ++y) {
    for (int x = 0; x < photo.width; ++x) {
      std::size_t column = transposed ? y : x;
      std::size_t row = transposed ? x : y;
      if (from_right) column = width - 1 - column;
      if (from_bottom) row = height - 1 - row;
      const std::uint8_t* from = rgba + 4 * (row * width + column);
      for (int channel = 0; channel < 3; ++channel) {
        *to++ = 255 - ((255 - from[channel]) * from[3] + 127) / 255;
      }
    }
  }
  return photo;
}

/// stb reads zeros past the end of a BMP, so the size in its header is checked here.
void require_whole_bmp(std::string_view bytes) {
  std::uint32_t declared = 0;
  if (bytes.size() >= 6) std::memcpy(&declared, &bytes[2], sizeof(declared));
  if (bytes.size() < declared) {
    fail(ErrorKind::InvalidInput, "the photo is truncated: expected {} bytes, found {}", declared,
         bytes.size());
  }
}

}  // namespace

bool is_photo(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xff\xd8") || bytes.starts_with("BM");
}

Photo decode_photo(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorKind::Limit, "the photo is larger than 2 GiB");
  }
  if (bytes.starts_with("BM")) require_whole_bmp(bytes);
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &channels) != 0 &&
      std::abs(std::int64_t{width} * height) > kMostPixels) {
    fail(ErrorKind::Limit, "the photo is {}x{}, which is more than {} pixels", width, height,
         kMostPixels);
  }
  const std::unique_ptr<std::uint8_t, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(data, size, &width, &height, &channels, 4), stbi_image_free);
  if (!rgba || width <= 0 || height <= 0) {
    const char* reason = rgba ? "it has no pixels" : stbi_failure_reason();
    fail(ErrorKind::InvalidInput, "the photo is damaged or truncated ({})",
         reason != nullptr ? reason : "it can't be decoded");
  }
  return upright(rgba.get(), width, height, orientation(data, size));
}

Photo resize(const Photo& photo, int width, int height) {
  if (width == photo.width && height == photo.height) return photo;
  Photo resized{width, height, std::vector<std::uint8_t>(std::size_t{3} * width * height)};
  if (stbir_resize_uint8_generic(photo.pixels.data(), photo.width, photo.height, 0,
                                 resized.pixels.data(), width, height, 0, 3,
                                 STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                 STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    throw std::bad_alloc();
  }
  return resized;
}

}  // namespace dunnock::cli
