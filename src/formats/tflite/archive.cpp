#include "formats/tflite/archive.hpp"

#include <algorithm>

namespace dunnock::tflite {
namespace {

constexpr size_t kEndBytes = 22;
constexpr size_t kEntryBytes = 46;
constexpr size_t kHeaderBytes = 30;
constexpr size_t kMostCommentBytes = 65535;

/// Empty if `start` is past the end.
std::string_view from(std::string_view bytes, size_t start) {
  return bytes.substr(std::min(start, bytes.size()));
}

/// A little-endian number, of which any bytes past the end are 0.
size_t number(std::string_view record, size_t start, size_t width) {
  const std::string_view field = from(record, start).substr(0, width);
  size_t value = 0;
  for (size_t i = field.size(); i-- > 0;) value = value << 8 | static_cast<unsigned char>(field[i]);
  return value;
}

}  // namespace

std::string_view archived_file(std::span<const std::byte> bytes, std::string_view name) {
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const size_t tail = all.size() - std::min(all.size(), kEndBytes + kMostCommentBytes);
  const size_t found = all.substr(tail).rfind("PK\5\6");
  if (found == std::string_view::npos) return {};
  const size_t end = tail + found;
  const size_t directory_size = number(all, end + 12, 4);
  const size_t directory_offset = number(all, end + 16, 4);
  if (directory_size > end || directory_offset > end - directory_size) return {};
  // Offsets count from the start of the file or of the archive, depending on how it was appended.
  const std::string_view archive = all.substr(end - directory_size - directory_offset);
  std::string_view entry = archive.substr(directory_offset, directory_size);
  while (entry.starts_with("PK\1\2")) {
    const size_t name_size = number(entry, 28, 2);
    if (from(entry, kEntryBytes).substr(0, name_size) == name) {
      const std::string_view header = from(archive, number(entry, 42, 4));
      const bool is_plain = number(entry, 10, 2) == 0 && (number(entry, 8, 2) & 1) == 0;
      if (!is_plain || !header.starts_with("PK\3\4")) return {};
      return from(header, kHeaderBytes + number(header, 26, 2) + number(header, 28, 2))
          .substr(0, number(entry, 20, 4));
    }
    entry = from(entry, kEntryBytes + name_size + number(entry, 30, 2) + number(entry, 32, 2));
  }
  return {};
}

}  // namespace dunnock::tflite
