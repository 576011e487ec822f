#pragma once

// See Codecs, in media/media.hpp.

#include "media/media.hpp"

namespace dunnock::cli {

std::string encode_png(const Photo& photo);
std::string encode_jpeg(const Photo& photo);
std::string encode_indexed_png(int width, int height, const std::vector<std::uint8_t>& indices,
                               std::string_view palette);
std::unique_ptr<VideoWriter> create_video(const std::filesystem::path& path, double frame_rate);

}  // namespace dunnock::cli
