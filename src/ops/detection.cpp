#include "ops/detection.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/memory.hpp"
#include "core/operation_meter.hpp"
#include "core/stopping.hpp"

namespace dunnock::ops {
namespace {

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

/// Of equal scores, the earlier class is the better, and then the earlier box.
constexpr auto kIsBetter = [](const Candidate& a, const Candidate& b) {
  return a.score != b.score ? a.score > b.score
                            : std::tie(a.label, a.box) < std::tie(b.label, b.box);
};
constexpr auto kIsWorse = [](const Candidate& a, const Candidate& b) { return kIsBetter(b, a); };

std::span<Candidate> keep_best(std::span<Candidate> candidates, int64_t count) {
  count = std::min<int64_t>(std::ssize(candidates), count);
  std::partial_sort(candidates.begin(), candidates.begin() + count, candidates.end(), kIsBetter);
  return candidates.first(count);
}

/// `suppress`, which calls reach(box) before it reads a box. A heap of those that wait shrinks
/// towards the front, and the chosen grow from the back.
template <typename Reach>
std::span<Candidate> choose_boxes(const Suppression& rule, std::span<const Box> boxes,
                                  std::span<Candidate> candidates, const Reach& reach) {
  const auto heap = candidates.begin();
  auto heap_end = candidates.end();
  const auto chosen = candidates.rbegin();
  int64_t count = 0;
  std::make_heap(heap, heap_end, kIsWorse);
  while (heap != heap_end && count < rule.most) {
    stop_if_asked();
    std::pop_heap(heap, heap_end, kIsWorse);
    Candidate next = *--heap_end;
    reach(next.box);
    charge_operations(kOverlapOperations * (count - next.compared));
    const float score = next.score;
    bool dropped = false;
    for (int64_t i = count; i > next.compared && !dropped; --i) {
      const float shared = overlap(boxes[next.box], boxes[chosen[i - 1].box]);
      dropped =
          rule.at_threshold ? shared >= rule.overlap_threshold : shared > rule.overlap_threshold;
      if (rule.sigma > 0) next.score *= std::exp(-0.5F / rule.sigma * shared * shared);
    }
    next.compared = count;
    if (dropped) continue;
    if (next.score == score) {
      chosen[count++] = next;
    } else if (next.score > rule.score_threshold) {
      *heap_end++ = next;
      std::push_heap(heap, heap_end, kIsWorse);
    }
  }
  std::reverse(chosen, chosen + count);
  return candidates.last(count);
}

/// Room for a box's classes, or for the best detections so far and one class's candidates.
int64_t most_ranked(const op::DetectionPostProcess& op, int64_t anchors) {
  if (anchors == 0) return 0;
  if (!op.per_class_suppression) return op.classes;
  return std::min(op.max_detections, checked_multiply(anchors, op.classes)) + anchors;
}

/// Works on one image. Few boxes are ever reached, so each is decoded only then.
class Detector {
 public:
  Detector(const op::DetectionPostProcess& op, const DetectionTensors& tensors, int64_t image,
           std::byte* scratch)
      : op_(op),
        tensors_(tensors),
        image_(image),
        anchors_(tensors.scores_shape[1]),
        stride_(tensors.scores_shape[2]),
        scores_(tensors.scores + (image * anchors_ + 1) * stride_ - op.classes),
        ranked_(reinterpret_cast<Candidate*>(scratch)),
        hopeful_(ranked_ + most_ranked(op, anchors_)),
        boxes_(reinterpret_cast<Box*>(hopeful_ + anchors_)),
        best_(reinterpret_cast<float*>(boxes_ + anchors_)) {}

  /// Reports the detections, and returns how many there are.
  [[nodiscard]] int64_t run(BestScores best_scores) const {
    best_scores(scores_, anchors_, op_.classes, stride_, best_);
    int64_t count = 0;
    for (int64_t box = 0; box < anchors_; ++box) {
      hopeful_[count] = {best_[box], box};
      count += best_[box] >= op_.score_threshold ? 1 : 0;
    }
    const std::span<Candidate> hopeful(hopeful_, count);
    return op_.per_class_suppression ? detect_by_class(hopeful) : detect_by_box(hopeful);
  }

 private:
  [[nodiscard]] Candidate candidate(int64_t box, int64_t label) const {
    const float score = scores_[box * stride_ + label];
    return {std::isnan(score) ? -std::numeric_limits<float>::infinity() : score, box, label};
  }

  void decode(int64_t box) const {
    const float* code =
        tensors_.encodings + (image_ * anchors_ + box) * tensors_.encodings_shape[2];
    const float* anchor = tensors_.anchors + 4 * box;
    const auto centre = [&](int axis, double scale) {
      return static_cast<float>(code[axis] / scale * anchor[axis + 2] + anchor[axis]);
    };
    const auto size = [&](int axis, double scale) {
      return static_cast<float>(std::exp(code[axis] / scale) * anchor[axis]);
    };
    boxes_[box] = box_around(centre(0, op_.y_scale), centre(1, op_.x_scale),
                             size(2, op_.height_scale), size(3, op_.width_scale));
  }

  [[nodiscard]] std::span<Candidate> choose(std::span<Candidate> candidates, int64_t most) const {
    return choose_boxes({most, op_.overlap_threshold}, std::span(boxes_, anchors_), candidates,
                        [this](int64_t box) { decode(box); });
  }

  void report(int64_t slot, std::span<const Candidate> detections) const {
    slot += image_ * op_.max_detections * op_.max_classes_per_detection;
    for (const Candidate& detection : detections) {
      const Box& box = boxes_[detection.box];
      std::ranges::copy(std::array{box.top, box.left, box.bottom, box.right},
                        tensors_.outputs[0] + 4 * slot);
      tensors_.outputs[1][slot] = static_cast<float>(detection.label);
      tensors_.outputs[2][slot++] = detection.score;
    }
  }

  /// Suppresses within each class, and keeps the best of all.
  [[nodiscard]] int64_t detect_by_class(std::span<Candidate> hopeful) const {
    std::span<Candidate> found(ranked_, size_t{0});
    for (int64_t label = 0; label < op_.classes; ++label) {
      // A box suppresses only worse ones, so one that is too poor to be kept needn't take part.
      const bool has_room = std::ssize(found) < op_.max_detections;
      const float worst = has_room ? 0 : found.back().score;
      const auto may_stay = [&](const Candidate& other) {
        return has_room ? other.score >= op_.score_threshold : other.score > worst;
      };
      Candidate* const first = ranked_ + found.size();
      Candidate* end = first;
      size_t left = 0;
      for (const Candidate& box : hopeful) {
        if (!may_stay(box)) continue;
        if (const Candidate next = candidate(box.box, label); may_stay(next)) *end++ = next;
        hopeful[left++] = box;
      }
      hopeful = hopeful.first(left);
      if (first == end) continue;
      const std::span<Candidate> chosen =
          choose({first, end}, std::min(op_.detections_per_class, op_.max_detections));
      end = std::shift_left(first, end, chosen.data() - first);
      found = keep_best({ranked_, end}, op_.max_detections);
    }
    report(0, found);
    return std::ssize(found);
  }

  /// Suppresses once, by each box's best class.
  [[nodiscard]] int64_t detect_by_box(std::span<Candidate> hopeful) const {
    const std::span<Candidate> found = choose(hopeful, op_.max_detections);
    const std::span<Candidate> classes(ranked_, op_.classes);
    for (int64_t i = 0; i < std::ssize(found); ++i) {
      for (int64_t label = 0; label < op_.classes; ++label) {
        classes[label] = candidate(found[i].box, label);
      }
      report(i * op_.max_classes_per_detection, keep_best(classes, op_.max_classes_per_detection));
    }
    return std::ssize(found);
  }

  const op::DetectionPostProcess& op_;
  const DetectionTensors& tensors_;
  int64_t image_;
  int64_t anchors_;
  int64_t stride_;
  const float* scores_;  ///< From the first anchor's first class that isn't background.
  Candidate* ranked_;
  Candidate* hopeful_;  ///< The boxes whose best score is enough, with that score.
  Box* boxes_;
  float* best_;
};

}  // namespace

Box box_around(float y, float x, float height, float width) {
  return {y - height / 2, x - width / 2, y + height / 2, x + width / 2};
}

std::span<Candidate> suppress(const Suppression& rule, std::span<const Box> boxes,
                              std::span<Candidate> candidates) {
  return choose_boxes(rule, boxes, candidates, [](int64_t) {});
}

int64_t detection_scratch_bytes(const op::DetectionPostProcess& op, int64_t anchors) {
  return checked_add(checked_multiply(most_ranked(op, anchors), sizeof(Candidate)),
                     checked_multiply(anchors, sizeof(Candidate) + sizeof(Box) + sizeof(float)));
}

void detect(const op::DetectionPostProcess& op, const DetectionTensors& tensors,
            BestScores best_scores, std::byte* scratch) {
  const int64_t images = tensors.scores_shape[0];
  const int64_t slots = images * op.max_detections * op.max_classes_per_detection;
  std::fill_n(tensors.outputs[0], 4 * slots, 0.0F);
  std::fill_n(tensors.outputs[1], slots, 0.0F);
  std::fill_n(tensors.outputs[2], slots, 0.0F);
  std::fill_n(tensors.outputs[3], images, 0.0F);
  if (slots == 0 || tensors.scores_shape[1] == 0) return;
  for (int64_t image = 0; image < images; ++image) {
    tensors.outputs[3][image] =
        static_cast<float>(Detector(op, tensors, image, scratch).run(best_scores));
  }
}

}  // namespace dunnock::ops
