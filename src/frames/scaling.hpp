#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "dunnock/frame.hpp"

namespace dunnock::frames {

/// A level, 0 to 255, becomes (level - mean) / deviation. Each has a value for each channel.
struct Scaling {
  std::vector<float> mean{};
  std::vector<float> deviation{};
  /// Where it came from, in words.
  std::string_view source{};
  /// Whether the results are the stored integers, not real values to be quantised.
  bool stored = false;
};

/// Nothing, if neither the options nor the port say. Throws if what they say makes no sense.
std::optional<Scaling> choose_scaling(const Port& port, int channels, const FrameOptions& options);

}  // namespace dunnock::frames
