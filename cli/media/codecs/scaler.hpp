#pragma once

#include <array>

#include "media/codecs/ffmpeg.hpp"

namespace dunnock::cli {

/// Converts pictures between sizes and pixel formats, by the range, matrix and chroma siting that
/// each declares. Chroma is interpolated linearly, as libjpeg does.
class Scaler {
 public:
  void scale(const AVFrame& from, AVFrame& to);

 private:
  using Settings = std::array<int, 6>;

  /// It is kept while the pictures are alike.
  Owned<SwsContext> context_;
  Settings from_{};
  Settings to_{};
};

}  // namespace dunnock::cli
