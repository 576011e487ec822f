#pragma once

#include <string_view>
#include <vector>

namespace dunnock::cli {

struct Sound {
  /// Samples a second.
  int rate = 0;
  int channels = 0;
  /// From -1 to 1, with the channels interleaved. There is at least one for each.
  std::vector<float> samples{};
};

/// Whether the bytes begin as a WAV or FLAC file does.
bool is_sound(std::string_view bytes);

Sound decode_sound(std::string_view bytes);

}  // namespace dunnock::cli
