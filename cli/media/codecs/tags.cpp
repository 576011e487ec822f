#include "media/codecs/tags.hpp"

#include <optional>

#include "media/codecs/bytes.hpp"

namespace dunnock::cli {
namespace {

enum class Tag : std::uint32_t {
  Subfile = 254,
  Compression = 259,
  Orientation = 274,
  TileWidth = 322,
  ExtraSamples = 338,
  SampleFormat = 339,
};

/// The first whole number of a tag, in the first directory of a TIFF file or of EXIF data.
std::optional<std::uint32_t> value_of(std::string_view tiff, Tag tag) {
  constexpr std::size_t kEntrySize = 12;
  constexpr std::uint32_t kShort = 3;
  if (!tiff.starts_with("MM") && !tiff.starts_with("II")) return std::nullopt;
  const auto number = [&](std::size_t offset, std::size_t size) -> std::size_t {
    return number_at(tiff, offset, size, tiff[0] == 'M');
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t index = 0; index < number(directory, 2); ++index) {
    const std::size_t entry = directory + 2 + index * kEntrySize;
    if (number(entry, 2) != static_cast<std::size_t>(tag)) continue;
    const std::size_t size = number(entry + 2, 2) == kShort ? 2 : 4;
    // Values that don't fit in the entry are where it points.
    return number(size * number(entry + 4, 4) <= 4 ? entry + 8 : number(entry + 8, 4), size);
  }
  return std::nullopt;
}

std::string_view exif_of(std::string_view bytes) {
  const bool png = bytes.starts_with("\x89PNG");
  if (!png && !bytes.starts_with("RIFF")) return bytes;
  // A PNG chunk is a size, a type, data and a checksum; a WebP one a type, a size and padded data.
  for (std::size_t at = png ? 8 : 12; at + 8 <= bytes.size();) {
    const std::size_t size = number_at(bytes, png ? at : at + 4, 4, png);
    if (bytes.substr(png ? at + 4 : at, 4) == (png ? "eXIf" : "EXIF")) {
      const std::string_view exif = bytes.substr(at + 8, size);
      return from_offset(exif, exif.starts_with("Exif") ? 6 : 0);
    }
    at += 8 + size + (png ? 4 : size % 2);
  }
  return {};
}

}  // namespace

Orientation orientation_of_matrix(const std::int32_t* matrix) {
  // A stored (x, y) is shown at (x * matrix[0] + y * matrix[3], x * matrix[1] + y * matrix[4]).
  if (matrix[1] == 0 && matrix[3] == 0) return {false, matrix[0] < 0, matrix[4] < 0};
  if (matrix[0] == 0 && matrix[4] == 0) return {true, matrix[1] < 0, matrix[3] < 0};
  unsupported("it is to be shown turned by other than a right angle; save it upright");
}

Orientation orientation_of_file(std::string_view bytes) {
  const std::uint32_t code = value_of(exif_of(bytes), Tag::Orientation).value_or(1);
  return {code >= 5 && code <= 8, code == 2 || code == 3 || code == 7 || code == 8,
          code == 3 || code == 4 || code == 6 || code == 7};
}

void require_plain_tiff(std::string_view tiff) {
  if ((value_of(tiff, Tag::Subfile).value_or(0) & 1) != 0) {
    unsupported("its first picture is a thumbnail, as in a camera's raw file; export the photo");
  }
  if (value_of(tiff, Tag::SampleFormat).value_or(1) != 1) {
    unsupported("a TIFF of floats or signed numbers has no set white; give them as an array");
  }
  constexpr std::uint32_t kJpeg = 7;
  if (value_of(tiff, Tag::TileWidth) || value_of(tiff, Tag::Compression) == kJpeg) {
    unsupported("FFmpeg can't read a TIFF that is tiled or holds a JPEG; convert it to PNG");
  }
}

Alpha alpha_of_tiff(std::string_view tiff) {
  const std::optional<std::uint32_t> extra = value_of(tiff, Tag::ExtraSamples);
  return extra == 0U ? Alpha::None : extra == 1U ? Alpha::Premultiplied : Alpha::Straight;
}

}  // namespace dunnock::cli
