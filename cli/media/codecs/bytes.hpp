#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

#include "core/errors.hpp"

namespace dunnock::cli {

/// A regular file that someone else holds open.
struct OpenFile {
  int descriptor = -1;
  std::int64_t size = 0;

  /// Fewer bytes than `count` only where the file ends.
  [[nodiscard]] std::string read(std::int64_t offset, std::int64_t count) const {
    std::string bytes(std::clamp<std::int64_t>(size - offset, 0, count), '\0');
    const ssize_t found = pread(descriptor, bytes.data(), bytes.size(), offset);
    if (found < 0) fail(ErrorKind::File, "{}", std::generic_category().message(errno));
    bytes.resize(found);
    return bytes;
  }

  /// A photo is decoded in one piece, whose size is an int.
  [[nodiscard]] std::string read_photo() const {
    constexpr std::int64_t kMostBytes = 2'000'000'000;
    if (size > kMostBytes) fail(ErrorKind::Limit, "the photo is larger than 2 GB");
    return read(0, size);
  }
};

/// The part of `bytes` from `offset`, which is empty past their end.
inline std::string_view from_offset(std::string_view bytes, std::size_t offset) {
  return bytes.substr(std::min(offset, bytes.size()));
}

/// The unsigned number in `size` bytes, or 0 if they aren't all there.
inline std::uint32_t number_at(std::string_view bytes, std::size_t offset, std::size_t size,
                               bool big_endian) {
  bytes = from_offset(bytes, offset);
  if (bytes.size() < size) return 0;
  std::uint32_t number = 0;
  for (std::size_t at = 0; at < size; ++at) {
    number = number << 8 | static_cast<std::uint8_t>(bytes[big_endian ? at : size - 1 - at]);
  }
  return number;
}

}  // namespace dunnock::cli
