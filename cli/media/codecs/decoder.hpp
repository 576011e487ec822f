#pragma once

#include <functional>

#include "media/codecs/ffmpeg.hpp"

namespace dunnock::cli {

/// Decodes one stream, and stops at any damage that a player would hide.
class Decoder {
 public:
  /// `next_packet` gives null after the last. `format` names the file in messages.
  Decoder(const AVStream& stream, std::string_view format,
          std::function<Owned<AVPacket>()> next_packet);

  /// Null after the last.
  Owned<AVFrame> next_frame();

 private:
  std::string_view format_;
  std::function<Owned<AVPacket>()> next_packet_;
  Owned<AVCodecContext> codec_;
};

}  // namespace dunnock::cli
