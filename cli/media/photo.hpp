#pragma once

#include <cstdint>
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

/// One picture of a video.
struct VideoFrame {
  Photo photo{};
  /// In seconds from the first.
  double time = 0;
};

}  // namespace dunnock::cli
