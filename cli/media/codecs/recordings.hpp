#pragma once

#include "media/codecs/demuxer.hpp"
#include "media/sound.hpp"

namespace dunnock::cli {

/// All of one of the file's streams, at `rate` samples a second, or if that is 0, at its own.
Sound decode_sound(Demuxer& demuxer, const AVStream& stream, int rate);

}  // namespace dunnock::cli
