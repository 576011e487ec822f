#pragma once

#include "media/media.hpp"

namespace dunnock::cli {

/// See Codecs::open.
std::unique_ptr<MediaFile> open_media(int descriptor, std::int64_t size, const char* name);

}  // namespace dunnock::cli
