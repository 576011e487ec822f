#pragma once

#include <array>
#include <optional>
#include <vector>

#include "commands/arguments.hpp"
#include "dunnock/model.hpp"

namespace dunnock::cli {

struct Detection {
  std::int64_t index = 0;
  std::string label{};
  float score = 0;
  /// Left, top, right and bottom.
  std::array<float, 4> box{};
};

/// Which of a model's outputs come from SSD's post-processing operator.
struct SsdOutputs {
  std::size_t boxes = 0;
  std::size_t classes = 0;
  std::size_t scores = 0;
  std::optional<std::size_t> count{};
  std::int64_t class_count = 0;
  /// Whether the operator also reads a score for the background, which it doesn't number.
  bool has_background = false;
};

std::optional<SsdOutputs> find_ssd_outputs(const Model& model);

/// Boxes in the input's pixels, best first, with no labels yet. `outputs` are float32.
std::vector<Detection> ssd_detections(const SsdOutputs& where, const std::vector<Tensor>& outputs,
                                      const FrameMapping& input, float threshold);

struct YoloDetections {
  std::vector<Detection> found{};
  std::int64_t classes = 0;
};

/// The same from a raw float32 head. Of boxes of one class that overlap by more than `overlap` of
/// their union, only the best is kept.
YoloDetections yolo_detections(Head head, const TensorView& output, const FrameMapping& input,
                               float threshold, float overlap);

/// Moves the boxes to a photo of this size, and drops those that miss it.
void map_to_photo(std::vector<Detection>& detections, const FrameMapping& mapping, int width,
                  int height);

}  // namespace dunnock::cli
