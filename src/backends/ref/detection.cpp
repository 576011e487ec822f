// These work in float32, as ONNX Runtime and LiteRT do, since a last bit can decide which boxes
// stay.

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "backends/ref/kernels.hpp"
#include "core/operation_meter.hpp"
#include "core/stopping.hpp"

namespace dunnock::ref {
namespace {

struct Box {
  float top = 0;
  float left = 0;
  float bottom = 0;
  float right = 0;
};

Box box_around(float y, float x, float height, float width) {
  return {y - height / 2, x - width / 2, y + height / 2, x + width / 2};
}

constexpr int64_t kOverlapOperations = 20;

/// Intersection over union.
float overlap(const Box& a, const Box& b) {
  const auto area = [](const Box& box) {
    return std::max(box.bottom - box.top, 0.0F) * std::max(box.right - box.left, 0.0F);
  };
  const float shared = area({std::max(a.top, b.top), std::max(a.left, b.left),
                             std::min(a.bottom, b.bottom), std::min(a.right, b.right)});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

struct Candidate {
  float score = 0;
  int64_t box = 0;
  int64_t label = 0;
  size_t compared = 0;  ///< With how many of the chosen boxes.

  /// Of equal scores, the earlier box is the better.
  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : box > other.box;
  }
};

struct Suppression {
  int64_t most = 0;
  float overlap_threshold = 0;
  bool at_threshold = false;  ///< Whether an overlap that equals the threshold suppresses.
  float score_threshold = -std::numeric_limits<float>::infinity();
  float sigma = 0;
};

/// The best first. No score may be NaN.
std::vector<Candidate> suppress(const Suppression& rule, std::span<const Box> boxes,
                                std::vector<Candidate> candidates) {
  std::priority_queue<Candidate> queue({}, std::move(candidates));
  std::vector<Candidate> chosen;
  while (!queue.empty() && std::ssize(chosen) < rule.most) {
    stop_if_asked();
    Candidate next = queue.top();
    queue.pop();
    charge_operations(kOverlapOperations * static_cast<int64_t>(chosen.size() - next.compared));
    const float score = next.score;
    bool dropped = false;
    for (size_t i = chosen.size(); i > next.compared && !dropped; --i) {
      const float shared = overlap(boxes[next.box], boxes[chosen[i - 1].box]);
      dropped =
          rule.at_threshold ? shared >= rule.overlap_threshold : shared > rule.overlap_threshold;
      if (rule.sigma > 0) next.score *= std::exp(-0.5F / rule.sigma * shared * shared);
    }
    next.compared = chosen.size();
    if (dropped) continue;
    if (next.score == score) {
      chosen.push_back(next);
    } else if (next.score > rule.score_threshold) {
      queue.push(next);
    }
  }
  return chosen;
}

Suppression suppression_of(const KernelCall& call) {
  const auto scalar = [&](size_t input, float fallback) {
    return call.inputs[input] ? call.view(input).values<float>().front() : fallback;
  };
  Suppression rule;
  if (call.inputs[2]) rule.most = call.integers(2).front();
  rule.overlap_threshold = scalar(3, 0);
  rule.score_threshold = scalar(4, rule.score_threshold);
  // Only LiteRT's form has a sigma, and it differs from ONNX's at the threshold itself.
  rule.at_threshold = static_cast<bool>(call.inputs[5]);
  rule.sigma = scalar(5, 0);
  if (!(rule.sigma >= 0)) fail(ErrorKind::InvalidInput, "sigma can't be {}", rule.sigma);
  return rule;
}

/// One image's inputs to DetectionPostProcess.
struct Predictions {
  std::vector<Box> boxes{};
  const float* scores = nullptr;  ///< From the first anchor's first class that isn't background.
  int64_t stride = 0;

  [[nodiscard]] Candidate candidate(int64_t box, int64_t label) const {
    const float score = scores[box * stride + label];
    return {std::isnan(score) ? -std::numeric_limits<float>::infinity() : score, box, label};
  }
};

Predictions decode(const op::DetectionPostProcess& op, const KernelCall& call, int64_t image) {
  const int64_t count = call.shape(0)[1];
  Predictions predictions{.stride = call.shape(1)[2]};
  for (int64_t i = 0; i < count; ++i) {
    const float* code = &call.view(0).values<float>()[(image * count + i) * call.shape(0)[2]];
    const float* anchor = &call.view(2).values<float>()[4 * i];
    const auto centre = [&](int axis, double scale) {
      return static_cast<float>(code[axis] / scale * anchor[axis + 2] + anchor[axis]);
    };
    const auto size = [&](int axis, double scale) {
      return static_cast<float>(std::exp(code[axis] / scale) * anchor[axis]);
    };
    predictions.boxes.push_back(box_around(centre(0, op.y_scale), centre(1, op.x_scale),
                                           size(2, op.height_scale), size(3, op.width_scale)));
  }
  if (count > 0) {
    predictions.scores =
        &call.view(1).values<float>()[(image * count + 1) * predictions.stride - op.classes];
  }
  return predictions;
}

void keep_best(std::vector<Candidate>& candidates, int64_t count) {
  std::ranges::stable_sort(candidates, std::greater{}, &Candidate::score);
  candidates.resize(std::min<int64_t>(std::ssize(candidates), count));
}

/// Suppresses within each class, and keeps the best of all.
std::vector<Candidate> detect_by_class(const op::DetectionPostProcess& op,
                                       const Predictions& predictions) {
  std::vector<Candidate> found;
  for (int64_t label = 0; label < op.classes && !predictions.boxes.empty(); ++label) {
    std::vector<Candidate> candidates;
    for (int64_t box = 0; box < std::ssize(predictions.boxes); ++box) {
      const Candidate candidate = predictions.candidate(box, label);
      if (candidate.score >= op.score_threshold) candidates.push_back(candidate);
    }
    const std::vector<Candidate> chosen = suppress({op.detections_per_class, op.overlap_threshold},
                                                   predictions.boxes, std::move(candidates));
    found.insert(found.end(), chosen.begin(), chosen.end());
  }
  keep_best(found, op.max_detections);
  return found;
}

/// Suppresses once, by each box's best class.
std::vector<Candidate> detect_by_box(const op::DetectionPostProcess& op,
                                     const Predictions& predictions) {
  std::vector<Candidate> candidates;
  for (int64_t box = 0; box < std::ssize(predictions.boxes); ++box) {
    Candidate best = predictions.candidate(box, 0);
    for (int64_t label = 1; label < op.classes; ++label) {
      best = std::max(best, predictions.candidate(box, label));
    }
    if (best.score >= op.score_threshold) candidates.push_back(best);
  }
  return suppress({op.max_detections, op.overlap_threshold}, predictions.boxes,
                  std::move(candidates));
}

std::vector<Candidate> best_classes(const op::DetectionPostProcess& op,
                                    const Predictions& predictions, int64_t box) {
  std::vector<Candidate> classes(op.classes);
  for (int64_t label = 0; label < op.classes; ++label)
    classes[label] = predictions.candidate(box, label);
  keep_best(classes, op.max_classes_per_detection);
  return classes;
}

}  // namespace

void compute(const op::NonMaxSuppression& op, const KernelCall& call) {
  const Suppression rule = suppression_of(call);
  const Shape& shape = call.shape(1);
  const float* given = call.view(0).values<float>().data();
  const float* score = call.view(1).values<float>().data();
  Integers indices;
  std::vector<float> scores;
  for (int64_t image = 0; image < shape[0] && shape.element_count() > 0; ++image) {
    std::vector<Box> boxes;
    for (int64_t box = 0; box < shape[2]; ++box, given += 4) {
      boxes.push_back(op.centre_and_size
                          ? box_around(given[1], given[0], given[3], given[2])
                          : Box{std::min(given[0], given[2]), std::min(given[1], given[3]),
                                std::max(given[0], given[2]), std::max(given[1], given[3])});
    }
    for (int64_t label = 0; label < shape[1]; ++label) {
      std::vector<Candidate> candidates;
      for (int64_t box = 0; box < shape[2]; ++box, ++score) {
        if (*score > rule.score_threshold) candidates.push_back({*score, box});
      }
      for (const Candidate& chosen : suppress(rule, boxes, std::move(candidates))) {
        indices.insert(indices.end(), {image, label, chosen.box});
        scores.push_back(chosen.score);
      }
    }
  }
  call.outputs[0] = Tensor::of({std::ssize(scores), 3}, indices);
  call.outputs[1] = Tensor::of({std::ssize(scores)}, scores);
}

void compute(const op::DetectionPostProcess& op, const KernelCall& call) {
  for (const Tensor& output : call.outputs) std::ranges::fill(output.mutable_values<float>(), 0.0F);
  const auto output = [&](size_t index) { return call.outputs[index].mutable_values<float>(); };
  for (int64_t image = 0; image < call.shape(0)[0]; ++image) {
    const Predictions predictions = decode(op, call, image);
    const auto report = [&](int64_t slot, const Candidate& detection) {
      slot += image * call.result_shape()[1];
      const Box& box = predictions.boxes[detection.box];
      std::ranges::copy(std::array{box.top, box.left, box.bottom, box.right}, &output(0)[4 * slot]);
      output(1)[slot] = static_cast<float>(detection.label);
      output(2)[slot] = detection.score;
    };
    const std::vector<Candidate> found = op.per_class_suppression ? detect_by_class(op, predictions)
                                                                  : detect_by_box(op, predictions);
    for (int64_t i = 0; i < std::ssize(found); ++i) {
      if (op.per_class_suppression) {
        report(i, found[i]);
        continue;
      }
      int64_t slot = i * op.max_classes_per_detection;
      for (const Candidate& detection : best_classes(op, predictions, found[i].box))
        report(slot++, detection);
    }
    output(3)[image] = static_cast<float>(found.size());
  }
}

}  // namespace dunnock::ref
