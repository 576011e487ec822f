#include <algorithm>
#include <cmath>

#include "ops/inference.hpp"
#include "ops/resize.hpp"

namespace dunnock::ops {
namespace {

double grid_operations(const CountedNode& node) {
  const int taps = taps_per_axis(node.as<op::GridSample>().interpolation);
  return 2 * node.written * std::pow(taps, node.inputs[0]->shape.rank() - 2);
}

}  // namespace

const Traits kGridSampleTraits{
    .inputs = {data("x"), data("grid")},
    .operations = grid_operations,
};

Outputs outputs_of(const op::GridSample& op, const Call& call) {
  require_enum(op.interpolation, op::Interpolation::Cubic, "the interpolation");
  require_enum(op.padding, op::GridPadding::Reflection, "the padding");
  require(call[0].type != DataType::Bool, call[0], "the input", "a number");
  require_float(call[1], "the grid");
  const TensorInfo& ranked = call[0].shape.has_rank() ? call[0] : call[1];
  if (!ranked.shape.has_rank()) return {computed(call[0], call.result, Shape::unranked())};
  require_least_rank(ranked, 3, "the input and the grid each");
  const int rank = ranked.shape.rank();
  const Shape input = with_rank(call[0], rank, "the input");
  Shape shape = with_rank(call[1], rank, "the grid");
  require(std::count(input.begin() + 1, input.end() - 1, 0) == 0, call[0], "the input",
          "at least one pixel");
  merge(shape[-1], rank - 2, "the grid's last dimension and the number of spatial axes");
  shape[0] = merge(input[0], shape[0], "the batches of the input and the grid");
  shape[-1] = input[-1];
  return {computed(call[0], call.result, shape)};
}

const Traits kRoiAlignTraits{
    .inputs = {data("x"), data("regions"), data("batch indices")},
    .operations = for_each_written<8>,
};

Outputs outputs_of(const op::RoiAlign& op, const Call& call) {
  require_enum(op.kind, op::PoolKind::Average, "the kind");
  require_range(op.height, 1, kMostSize, "the height");
  require_range(op.width, 1, kMostSize, "the width");
  require_range(op.samples, 0, 1024, "the number of samples");
  require_float(call[0], "the input");
  require_float(call[1], "the list of regions");
  require_indices(call[2], "the list of batch indices");
  const Shape input = with_rank(call[0], 4, "the input");
  require(input[1] != 0 && input[2] != 0, call[0], "the input", "at least one pixel");
  const Shape regions = with_rank(call[1], 2, "the list of regions");
  merge(regions[1], 4, "a region's coordinates and a box's");
  const int64_t count = merge(regions[0], with_rank(call[2], 1, "the list of batch indices")[0],
                              "the numbers of regions and of batch indices");
  return {moved(call[0], {count, op.height, op.width, input[3]})};
}

const Traits kNonMaxSuppressionTraits{
    .inputs = {data("boxes"), data("scores"), optional(data("most to a class")),
               optional(data("overlap threshold")), optional(data("score threshold")),
               optional(data("sigma"))},
    .category = Category::SizedByData,
    .jumps = true,
};

Outputs outputs_of(const op::NonMaxSuppression&, const Call& call) {
  require_float32(call[0], "the list of boxes");
  require_float32(call[1], "the list of scores");
  const Shape boxes = with_rank(call[0], 3, "the list of boxes");
  const Shape scores = with_rank(call[1], 3, "the list of scores");
  merge(boxes[2], 4, "the coordinates given and a box's");
  merge(boxes[0], scores[0], "the batches of boxes and of scores");
  merge(boxes[1], scores[2], "the numbers of boxes and of scores");
  if (call.inputs[2]) read_integer(call.inputs[2], "the most to a class");
  for (size_t i = 3; i < call.inputs.size(); ++i) {
    if (!call.inputs[i]) continue;
    require_float32(call[i], "a threshold or sigma");
    require_single(call[i], "a threshold or sigma");
  }
  return {{DataType::Int64, {kDynamic, 3}}, {DataType::Float32, {kDynamic}}};
}

const Traits kDetectionPostProcessTraits{
    .inputs = {data("box encodings"), data("scores"), data("anchors")},
    .jumps = true,
};

Outputs outputs_of(const op::DetectionPostProcess& op, const Call& call) {
  require_range(op.classes, 1, kMostSize, "the number of classes");
  require_range(op.max_detections, 0, kMostSize, "the most detections");
  require_range(op.max_classes_per_detection, 1, kMostSize, "the most classes to a detection");
  require_range(op.detections_per_class, op.per_class_suppression ? 1 : 0, kMostSize,
                "the most detections to a class");
  if (!(op.overlap_threshold > 0 && op.overlap_threshold <= 1)) {
    invalid("the overlap threshold must be over 0 and at most 1, but is {}", op.overlap_threshold);
  }
  for (size_t i = 0; i < 3; ++i) require_float32(call[i], "each input");
  const Shape boxes = with_rank(call[0], 3, "the list of box encodings");
  const Shape scores = with_rank(call[1], 3, "the list of scores");
  const Shape anchors = with_rank(call[2], 2, "the list of anchors");
  if (boxes[2] != kDynamic) require_range(boxes[2], 4, kMostSize, "the size of a box's encoding");
  if (scores[2] != kDynamic) {
    require_range(scores[2], op.classes, op.classes + 1, "the number of scores to an anchor");
  }
  merge(anchors[1], 4, "an anchor's coordinates and a box's");
  merge(merge(boxes[1], scores[1], "the numbers of boxes and of scores"), anchors[0],
        "the numbers of boxes and of anchors");
  const int64_t batch = merge(boxes[0], scores[0], "the batches of boxes and of scores");
  const int64_t slots = op.max_detections * op.max_classes_per_detection;
  return {{DataType::Float32, {batch, slots, 4}},
          {DataType::Float32, {batch, slots}},
          {DataType::Float32, {batch, slots}},
          {DataType::Float32, {batch}}};
}

}  // namespace dunnock::ops
