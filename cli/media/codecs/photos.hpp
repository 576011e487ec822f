#pragma once

#include <optional>

#include "media/codecs/bytes.hpp"
#include "media/codecs/ffmpeg.hpp"
#include "media/photo.hpp"

namespace dunnock::cli {

/// The first picture of a file whose only stream is `stream`.
Photo decode_photo(const OpenFile& file, const AVStream& stream, std::string_view format);

/// The main picture of a HEIC or AVIF file, or nothing if this is another kind of MP4 file. Up to
/// release 7, FFmpeg drops such a picture's rotation and alpha, so libheif reads it.
std::optional<Photo> decode_heif(const OpenFile& file);

}  // namespace dunnock::cli
