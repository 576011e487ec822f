#pragma once

#include <vector>

namespace dunnock::cli {

struct Sound {
  /// Samples a second: of `samples`, and in the file.
  int rate = 0;
  int recorded_rate = 0;
  int channels = 0;
  /// From -1 to 1, with the channels interleaved. There is at least one for each.
  std::vector<float> samples{};
};

}  // namespace dunnock::cli
