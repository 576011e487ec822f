#pragma once

#include "media/codecs/bytes.hpp"
#include "media/codecs/ffmpeg.hpp"

namespace dunnock::cli {

/// Throws if the file ends before its header, its index or its last page says that it does. FFmpeg
/// would play what is there, and report an ordinary end.
void require_whole(const OpenFile& file, const AVFormatContext& container, std::string_view format);

}  // namespace dunnock::cli
