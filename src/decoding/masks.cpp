#include "decoding/masks.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/types.hpp"
#include "decoding/labels.hpp"
#include "decoding/outputs.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace decoding {
namespace {

constexpr float kMaskThreshold = 0.5F;
constexpr std::uint8_t kUnseen = Segmentation::kUnseen;

/// How an output holds a score for each class at each place, or one probability, or one class.
struct ScoreMap {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  bool channels_first = false;
};

/// Where one of the frame's rows or columns falls between two of the map's.
struct Between {
  bool seen = false;
  std::array<std::int64_t, 2> places{};
  float fraction = 0;
};

std::vector<Between> positions(int count, float scale, float offset, int input_size,
                               std::int64_t map_size) {
  std::vector<Between> all(count);
  const auto last = static_cast<double>(map_size - 1);
  for (int index = 0; index < count; ++index) {
    const double share = (index + 0.5 - offset) / scale / input_size;
    const double place = std::clamp(share * (last + 1) - 0.5, 0.0, last);
    const auto before = static_cast<std::int64_t>(place);
    all[index] = {share >= 0 && share <= 1,
                  {before, std::min(before + 1, map_size - 1)},
                  static_cast<float>(place - std::floor(place))};
  }
  return all;
}

/// Each class's score at each place. One probability is class 1's, and the threshold class 0's.
class Scores {
 public:
  Scores(const TensorView& values, const ScoreMap& map, float threshold)
      : values_(values.values<float>()), map_(map), threshold_(threshold) {
    const auto is_logit = [](float value) { return value < -0.01F || value > 1.01F; };
    if (map.channels == 1 && std::ranges::any_of(values_, is_logit)) {
      threshold_ = std::log(threshold / (1 - threshold));
    }
  }

  [[nodiscard]] float at(std::int64_t place, std::int64_t index) const {
    if (map_.channels == 1) return index == 0 ? threshold_ : values_[place];
    return values_[map_.channels_first ? index * map_.height * map_.width + place
                                       : place * map_.channels + index];
  }

  [[nodiscard]] std::uint8_t best(std::int64_t place) const {
    std::int64_t found = 0;
    for (std::int64_t index = 1; index < std::max<std::int64_t>(map_.channels, 2); ++index) {
      if (at(place, index) > at(place, found)) found = index;
    }
    return static_cast<std::uint8_t>(found);
  }

 private:
  std::span<const float> values_;
  ScoreMap map_;
  float threshold_;
};

std::uint8_t stored_class(float value) {
  if (!(value >= 0 && value <= kUnseen)) {
    fail(ErrorKind::InvalidInput, "a mask holds classes 0 to {}, but the model gave {}", kUnseen,
         value);
  }
  return static_cast<std::uint8_t>(value);
}

/// Nothing, unless the shape is [1,] height, width and perhaps channels, in the input's
/// proportions.
std::optional<ScoreMap> score_map(const Shape& shape, const FrameMapping& input) {
  if (shape.rank() < 2 || shape.rank() > 4 || shape.element_count() == 0) return std::nullopt;
  const auto size = [&](int axis) { return -axis <= shape.rank() ? shape[axis] : 1; };
  const ScoreMap first{size(-2), size(-1), size(-3), true};
  const ScoreMap last{size(-3), size(-2), size(-1), false};
  const auto distortion = [&](const ScoreMap& map) {
    if (map.height < 2 || map.width < 2) return HUGE_VAL;
    return std::abs(std::log(static_cast<double>(map.width) / static_cast<double>(map.height) *
                             input.input_height / input.input_width));
  };
  const ScoreMap& alike = input.channels_first ? first : last;
  const ScoreMap& unlike = input.channels_first ? last : first;
  const ScoreMap& map = distortion(unlike) < distortion(alike) ? unlike : alike;
  constexpr double kMostDistortion = 0.2;  // Strides round a map's sides.
  return distortion(map) <= kMostDistortion ? std::optional(map) : std::nullopt;
}

/// The class of each of the frame's own pixels. `values` is float32. One channel holds classes if
/// `whole`; otherwise it gives class 1 where it passes `threshold`, as a probability or a logit.
std::vector<std::uint8_t> mask_of(const TensorView& values, const ScoreMap& map, bool whole,
                                  const FrameMapping& to, float threshold) {
  if (map.channels > kUnseen) {
    fail(ErrorKind::InvalidInput, "a mask holds up to {} classes, but the model has {}", kUnseen,
         map.channels);
  }
  const bool are_classes = whole && map.channels == 1;
  const Scores scores(values, map, threshold);
  std::vector<std::uint8_t> best(map.height * map.width);
  for (std::int64_t place = 0; place < std::ssize(best); ++place) {
    best[place] = are_classes ? stored_class(scores.at(place, 1)) : scores.best(place);
  }

  // Scores are interpolated for smooth edges, but only those of the four nearest places' classes.
  const auto class_at = [&](const Between& row, const Between& column) {
    std::array<std::int64_t, 4> places{};
    std::array<float, 4> weights{};
    for (int corner = 0; corner < 4; ++corner) {
      places[corner] = row.places[corner / 2] * map.width + column.places[corner % 2];
      weights[corner] = (corner / 2 == 0 ? 1 - row.fraction : row.fraction) *
                        (corner % 2 == 0 ? 1 - column.fraction : column.fraction);
    }
    const auto score = [&](std::uint8_t index) {
      float sum = 0;
      for (int corner = 0; corner < 4; ++corner) {
        sum += weights[corner] * (are_classes ? static_cast<float>(best[places[corner]] == index)
                                              : scores.at(places[corner], index));
      }
      return sum;
    };
    std::uint8_t winner = best[places[0]];
    for (const std::int64_t place : places) {
      if (best[place] != winner && score(best[place]) > score(winner)) winner = best[place];
    }
    return winner;
  };
  const auto columns =
      positions(to.frame_width, to.scale_x, to.offset_x, to.input_width, map.width);
  std::vector<std::uint8_t> mask;
  mask.reserve(columns.size() * to.frame_height);
  for (const Between& row :
       positions(to.frame_height, to.scale_y, to.offset_y, to.input_height, map.height)) {
    for (const Between& column : columns) {
      mask.push_back(row.seen && column.seen ? class_at(row, column) : kUnseen);
    }
  }
  return mask;
}

std::vector<Class> shares_of(const std::vector<std::uint8_t>& mask, const Labels& labels) {
  std::array<double, kUnseen + 1> counts{};
  for (const std::uint8_t index : mask) ++counts[index];
  std::vector<Class> shares;
  for (int index = 0; index < kUnseen; ++index) {
    if (counts[index] == 0) continue;
    shares.push_back(
        {index, label_of(labels, index), counts[index] / static_cast<double>(mask.size())});
  }
  std::ranges::stable_sort(shares, std::greater(), &Class::score);
  return shares;
}

}  // namespace

std::optional<Segmentation> find_segmentation(const std::vector<Port>& ports,
                                              const Tensors& outputs, const FrameMapping& mapping,
                                              const DecodeOptions& options, bool asked) {
  require_frame(mapping);
  for (const size_t index : candidates(ports, outputs, options)) {
    const Port& port = ports[index];
    const std::optional<ScoreMap> map = score_map(outputs[index].shape(), mapping);
    if (!map) continue;
    const bool whole = !is_float(port.info.type) && !is_quantized(port.info);
    const Labels& all = options.labels.empty() ? port.labels : options.labels;
    const Labels labels =
        whole && map->channels == 1
            ? all
            : labels_for(options.labels, port.labels, std::max<std::int64_t>(map->channels, 2));
    if (labels.empty() && (!asked || !options.labels.empty())) continue;
    if (!asked && map->channels > kUnseen) continue;
    if (options.threshold && (whole || map->channels > 1)) {
      fail(ErrorKind::InvalidInput,
           "a threshold needs one probability for each place, but output '{}' is {}", port.name,
           to_string(TensorInfo{port.info.type, outputs[index].shape()}));
    }
    Segmentation found{mask_of(real_floats(outputs[index], port), *map, whole, mapping,
                               options.threshold.value_or(kMaskThreshold))};
    found.classes = shares_of(found.mask, labels);
    return found;
  }
  return std::nullopt;
}

}  // namespace decoding

Segmentation segment(const Model& model, const Tensors& outputs, const FrameMapping& mapping,
                     const DecodeOptions& options) {
  return runtime::guarded([&] {
    auto found = decoding::find_segmentation(model.outputs(), outputs, mapping, options, true);
    if (!found) {
      fail(ErrorKind::InvalidInput,
           "no output has {} classes for the rows and columns of a {}x{} input. {}",
           options.labels.empty() ? "its" : std::to_string(options.labels.size()),
           mapping.input_width, mapping.input_height, decoding::describe_outputs(outputs));
    }
    return std::move(*found);
  });
}

}  // namespace dunnock
