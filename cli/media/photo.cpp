#include "media/photo.hpp"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>

#include <cstring>
#include <limits>
#include <memory>

#include "io/console.hpp"
#include "io/text.hpp"

namespace dunnock::cli {
namespace {

/// Above any camera's. A small file may claim far more, which stb would try to allocate.
constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;

/// Even a blank photo takes a byte for this many pixels: a JPEG has a bit for each block of 64, and
/// a PNG packs 8 to a byte and then shrinks that up to 1,032 times.
constexpr std::int64_t kMostJpegPixelsToAByte = 1 << 10;
constexpr std::int64_t kMostPngPixelsToAByte = 8 * 1032;

/// A PNG's EXIF chunk, behind the header that libexif looks for.
std::string exif_of_png(std::string_view bytes) {
  constexpr std::size_t kFraming = 12;  // A chunk's length, type and checksum.
  for (std::size_t at = 8; at + kFraming <= bytes.size();) {
    const std::size_t size =
        exif_get_long(reinterpret_cast<const std::uint8_t*>(&bytes[at]), EXIF_BYTE_ORDER_MOTOROLA);
    if (bytes.substr(at + 4, 4) == "eXIf") {
      return std::string("Exif\0\0", 6).append(bytes.substr(at + 8, size));
    }
    at += kFraming + size;
  }
  return {};
}

/// EXIF's code, 1 to 8, for how the stored rows lie in the scene.
int orientation(std::string_view bytes) {
  const std::string chunk = bytes.starts_with("\x89PNG") ? exif_of_png(bytes) : "";
  if (!bytes.starts_with("\xff\xd8")) bytes = chunk;
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
      exif_data_new_from_data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()),
      exif_data_unref);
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

/// Each scan of a progressive JPEG takes a pass over the whole photo, though it may be ten bytes.
void require_few_scans(std::string_view bytes) {
  constexpr int kMostScans = 256;
  // The marker, and the first byte of its length. Coded pixels never hold those.
  constexpr std::string_view kScan("\xff\xda\0", 3);
  int scans = 0;
  for (auto at = bytes.find(kScan); at != std::string_view::npos; at = bytes.find(kScan, at + 1)) {
    if (++scans > kMostScans) fail(ErrorKind::Limit, "the JPEG has over {} scans", kMostScans);
  }
}

}  // namespace

bool is_photo(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xff\xd8") ||
         (bytes.starts_with("BM") && !is_text(bytes));
}

Photo decode_photo(std::string_view bytes) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorKind::Limit, "the photo is larger than 2 GiB");
  }
  if (bytes.starts_with("BM")) require_whole_bmp(bytes);
  if (bytes.starts_with("\xff\xd8")) require_few_scans(bytes);
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  const auto size = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  if (stbi_info_from_memory(data, size, &width, &height, &channels) != 0) {
    const std::int64_t pixels = std::abs(std::int64_t{width} * height);
    if (pixels > kMostPixels) {
      fail(ErrorKind::Limit, "the photo is {}x{}, which is more than {} pixels", width, height,
           kMostPixels);
    }
    const std::int64_t most = bytes.starts_with("BM")        ? 8
                              : bytes.starts_with("\x89PNG") ? kMostPngPixelsToAByte
                                                             : kMostJpegPixelsToAByte;
    if (pixels > most * size) {
      fail(ErrorKind::InvalidInput, "the photo is truncated: {} bytes can't hold {}x{} pixels",
           size, width, height);
    }
  }
  const std::unique_ptr<std::uint8_t, decltype(&stbi_image_free)> rgba(
      stbi_load_from_memory(data, size, &width, &height, &channels, 4), stbi_image_free);
  if (!rgba || width <= 0 || height <= 0) {
    const char* reason = rgba ? "it has no pixels" : stbi_failure_reason();
    fail(ErrorKind::InvalidInput, "the photo is damaged or truncated ({})",
         reason != nullptr ? reason : "it can't be decoded");
  }
  return upright(rgba.get(), width, height, orientation(bytes));
}

}  // namespace dunnock::cli
