#include "ops/detection.hpp"

#include <algorithm>
#include <limits>

#include "backends/ref/kernels.hpp"

namespace dunnock::ref {
namespace {

using ops::Box;
using ops::Candidate;
using ops::Suppression;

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

void best_scores(const float* scores, int64_t rows, int64_t length, int64_t stride, float* best) {
  for (int64_t row = 0; row < rows; ++row) {
    best[row] = -std::numeric_limits<float>::infinity();
    for (const float score : std::span(scores + row * stride, length)) {
      if (score > best[row]) best[row] = score;
    }
  }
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
                          ? ops::box_around(given[1], given[0], given[3], given[2])
                          : Box{std::min(given[0], given[2]), std::min(given[1], given[3]),
                                std::max(given[0], given[2]), std::max(given[1], given[3])});
    }
    for (int64_t label = 0; label < shape[1]; ++label) {
      std::vector<Candidate> candidates;
      for (int64_t box = 0; box < shape[2]; ++box, ++score) {
        if (*score > rule.score_threshold) candidates.push_back({*score, box});
      }
      for (const Candidate& chosen : ops::suppress(rule, boxes, candidates)) {
        indices.insert(indices.end(), {image, label, chosen.box});
        scores.push_back(chosen.score);
      }
    }
  }
  call.outputs[0] = Tensor::of({std::ssize(scores), 3}, indices);
  call.outputs[1] = Tensor::of({std::ssize(scores)}, scores);
}

void compute(const op::DetectionPostProcess& op, const KernelCall& call) {
  const auto input = [&](size_t index) { return call.view(index).values<float>().data(); };
  ops::DetectionTensors tensors{call.shape(0), call.shape(1), input(0), input(1), input(2)};
  for (size_t i = 0; i < tensors.outputs.size(); ++i) {
    tensors.outputs[i] = call.outputs[i].mutable_values<float>().data();
  }
  Buffer scratch(ops::detection_scratch_bytes(op, call.shape(1)[1]));
  ops::detect(op, tensors, best_scores, scratch.as<std::byte>());
}

}  // namespace dunnock::ref
