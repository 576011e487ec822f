#pragma once

// Turns a model's outputs into classes, boxes and masks. Outputs may be quantised, as a run gives
// them, or already floats.

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dunnock/frame.hpp"
#include "dunnock/model.hpp"

namespace dunnock {

/// The names of classes, by number. A class with no name has an empty one.
using Labels = std::vector<std::string>;

/// From a file with a name on each line, perhaps after its index; or in CSV, JSON or YAML.
DUNNOCK_API Labels read_labels(const std::filesystem::path& path);
/// The same from a file's contents.
DUNNOCK_API Labels parse_labels(std::string_view bytes);

/// Later releases may add fields at the end, so name those that you set.
struct DecodeOptions {
  /// The default is the output's own. Their count must be the model's, apart from placeholders such
  /// as a first "background": it is an error to give labels that might be shifted.
  Labels labels{};
  /// The most classes for each row (by default 5), or detections (all).
  std::optional<int> top{};
  /// For `detect`, unless the model ends in SSD's post-processing operator.
  Head head = Head::None;
  /// The least score of a detection (by default 0.4), or of class 1 in a mask of two (0.5).
  std::optional<float> threshold{};
  /// Of a head's boxes of one class that overlap by more of their union, only the best is kept.
  float overlap = 0.45F;
  /// The output to read, where several might be meant.
  std::string output{};
};

/// Later releases may add fields at the end of this and the other results.
struct Class {
  std::int64_t index = 0;
  /// Empty if there are no labels.
  std::string label{};
  /// In a segmentation, its share of the frame.
  double score = 0;
  /// Set if the output has several rows of scores.
  std::optional<std::int64_t> row{};
};

struct Detection {
  std::int64_t index = 0;
  std::string label{};
  float score = 0;
  /// Left, top, right and bottom, in the frame's pixels.
  std::array<float, 4> box{};
};

struct Segmentation {
  /// The class of the pixels that a crop kept from the model.
  static constexpr std::uint8_t kUnseen = 255;

  /// The class of each of the frame's pixels, in rows from the top.
  std::vector<std::uint8_t> mask{};
  /// Those that are there, largest first.
  std::vector<Class> classes{};
};

/// The best classes of each row of an output of [classes] or [batch, classes], best first.
DUNNOCK_API std::vector<Class> classify(const Model& model, const Tensors& outputs,
                                        const DecodeOptions& options = {});

/// The objects in the frame that `mapping` came from, best first.
DUNNOCK_API std::vector<Detection> detect(const Model& model, const Tensors& outputs,
                                          const FrameMapping& mapping,
                                          const DecodeOptions& options = {});

/// From an output in the input's proportions that holds, for each place, a score for each class, a
/// class's number, or one probability or logit.
DUNNOCK_API Segmentation segment(const Model& model, const Tensors& outputs,
                                 const FrameMapping& mapping, const DecodeOptions& options = {});

}  // namespace dunnock
