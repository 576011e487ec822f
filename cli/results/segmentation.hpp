#pragma once

#include <optional>
#include <vector>

#include "inputs/photo_input.hpp"

namespace dunnock::cli {

/// The class of a photo's pixels that a crop kept from the model.
inline constexpr std::uint8_t kUnseen = 255;

/// How an output holds a score for each class at each place, or one probability, or one class.
struct ScoreMap {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  bool channels_first = false;
};

/// Nothing, unless the shape is [1,] height, width and perhaps channels, in the input's
/// proportions.
std::optional<ScoreMap> score_map(const Shape& shape, const PhotoInput& input);

/// The class of each of the photo's own pixels. `values` is float32. One channel holds classes if
/// `whole`; otherwise it gives class 1 where it passes `threshold`, as a probability or a logit.
std::vector<std::uint8_t> segment(const TensorView& values, const ScoreMap& map, bool whole,
                                  const PhotoInput& input, float threshold);

}  // namespace dunnock::cli
