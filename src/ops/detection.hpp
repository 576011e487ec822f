#pragma once

// The choice of boxes. It works in float32, as ONNX Runtime and LiteRT do, since a last bit can
// decide which boxes stay. Nothing here allocates.

#include <array>
#include <limits>
#include <span>

#include "core/arithmetic.hpp"
#include "dunnock/operators.hpp"

namespace dunnock::ops {

struct Box {
  float top = 0;
  float left = 0;
  float bottom = 0;
  float right = 0;
};

Box box_around(float y, float x, float height, float width);

struct Candidate {
  float score = 0;
  int64_t box = 0;
  int64_t label = 0;
  int64_t compared = 0;  ///< With how many of the chosen boxes.
};

struct Suppression {
  int64_t most = 0;
  float overlap_threshold = 0;
  bool at_threshold = false;  ///< Whether an overlap that equals the threshold suppresses.
  float score_threshold = -std::numeric_limits<float>::infinity();
  float sigma = 0;
};

/// Returns the part of `candidates` where it has put those that stay, the best first. Of equal
/// scores, the earlier box is the better. No score may be NaN.
std::span<Candidate> suppress(const Suppression& rule, std::span<const Box> boxes,
                              std::span<Candidate> candidates);

/// The largest of the first `length` in each of some rows, with NaN as minus infinity.
using BestScores = void (*)(const float* scores, int64_t rows, int64_t length, int64_t stride,
                            float* best);

/// A DetectionPostProcess's inputs and outputs.
struct DetectionTensors {
  const Shape& encodings_shape;
  const Shape& scores_shape;
  const float* encodings = nullptr;
  const float* scores = nullptr;
  const float* anchors = nullptr;
  std::array<float*, 4> outputs{};
};

int64_t detection_scratch_bytes(const op::DetectionPostProcess& op, int64_t anchors);

/// All of DetectionPostProcess but its pass over the scores, which the back end brings.
void detect(const op::DetectionPostProcess& op, const DetectionTensors& tensors,
            BestScores best_scores, std::byte* scratch);

}  // namespace dunnock::ops
