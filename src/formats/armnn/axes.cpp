// Layers that work along axes: reductions, normalisations and detection.

#include <algorithm>

#include "formats/armnn/layer.hpp"

namespace dunnock::armnn_file {
namespace {

/// No axes stands for all.
Terms apply_reduction(const SourceLayer& layer, ReduceKind kind, Integers axes, bool keeps) {
  const Term x = at_least_vector(layer.x());
  if (axes.empty()) axes = ir::integers_from(0, x.rank());
  if (std::ssize(axes) > x.rank()) {
    invalid("it reduces {} axes, but its input is {}", axes.size(), to_string(x.info()));
  }
  return {at_least_vector(layer.add(op::Reduce{kind, keeps}, {x, x.list(axes)}))};
}

Terms reduce(const SourceLayer& layer) {
  const schema::ReduceSettings& with = layer.settings<schema::Reduce>();
  const ReduceKind kind = choose(
      with.operation(),
      {ReduceKind::Sum, ReduceKind::Max, ReduceKind::Mean, ReduceKind::Min, ReduceKind::Product});
  return apply_reduction(layer, kind, short_list(with.axes()), with.keep_dimensions());
}

Terms mean(const SourceLayer& layer) {
  const schema::MeanSettings& with = layer.settings<schema::Mean>();
  return apply_reduction(layer, ReduceKind::Mean, short_list(with.axes()), with.keep_dimensions());
}

Terms arg_min_max(const SourceLayer& layer) {
  const schema::ArgSettings& with = layer.settings<schema::Arg>();
  const op::ArgReduce op{with.axis(), choose(with.function(), {false, true})};
  const Term indices = at_least_vector(layer.x().apply(op));
  if (!layer.outputs[0].declared) return {indices.cast(DataType::Int32)};
  require_types(layer.result(), kInt32 | kInt64, "its output");
  return {indices};
}

Terms softmax(const SourceLayer& layer) {
  const schema::SoftmaxSettings& with = layer.settings<schema::Softmax>();
  return {layer.add(op::Softmax{with.axis(), with.beta()}, layer.inputs)};
}

Terms log_softmax(const SourceLayer& layer) {
  const schema::LogSoftmaxSettings& with = layer.settings<schema::LogSoftmax>();
  return {layer.add(op::Softmax{with.axis(), with.beta(), true}, layer.inputs)};
}

Terms batch_normalization(const SourceLayer& layer) {
  const auto& table = layer.as<schema::BatchNorm>();
  const schema::BatchNormSettings& with = layer.settings<schema::BatchNorm>();
  const Term x = as_floats(layer.x());
  const int axis = is_channels_first(with.layout()) ? 1 : -1;
  const auto channels = [&](const schema::Data* data) {
    const Term values = layer.real_constant(data);
    if (!compatible(values.shape(), {x.size(axis)})) {
      unsupported("each of its constants needs a value for each channel of {}, but one is {}",
                  to_string(x.shape()), to_string(values.shape()));
    }
    return values;
  };
  const Term deviation = (channels(table.variance()) + with.epsilon()).unary(UnaryKind::Sqrt);
  const Term scale = channels(table.gamma()) / deviation;
  const Term shift = scale * channels(table.mean());
  const Term offset = (channels(table.beta()) - shift).along(x, axis);
  return {x * scale.along(x, axis) + offset};
}

Terms instance_normalization(const SourceLayer& layer) {
  const schema::InstanceNormSettings& with = layer.settings<schema::InstanceNorm>();
  const Term x = from_layout(as_floats(of_rank(layer.x(), 4)), with.layout());
  const Term centred = x - x.reduce(ReduceKind::Mean, {1, 2});
  const Term variance = centred.unary(UnaryKind::Square).reduce(ReduceKind::Mean, {1, 2});
  const Term deviation = (variance + with.epsilon()).unary(UnaryKind::Sqrt);
  return {to_layout(centred / deviation * with.gamma() + with.beta(), with.layout())};
}

/// Missing dimensions are the leading ones, so in NCHW a matrix has one channel.
Terms l2_normalization(const SourceLayer& layer) {
  const schema::L2NormSettings& with = layer.settings<schema::L2Norm>();
  const Term x = as_floats(layer.x());
  if (x.rank() > 4) unsupported("its input may have up to 4 dimensions, but has {}", x.rank());
  const int axis = is_channels_first(with.layout()) ? -3 : -1;
  Term sum = x.unary(UnaryKind::Square);
  if (x.rank() >= -axis) sum = sum.reduce(ReduceKind::Sum, {axis});
  return {x / sum.binary(BinaryKind::Maximum, with.epsilon()).unary(UnaryKind::Sqrt)};
}

Terms detection(const SourceLayer& layer) {
  const schema::DetectionSettings& with = layer.settings<schema::Detection>();
  const op::DetectionPostProcess op{with.classes(),
                                    with.max_detections(),
                                    with.max_classes_per_detection(),
                                    with.detections_per_class(),
                                    with.per_class_suppression(),
                                    with.score_threshold(),
                                    with.overlap_threshold(),
                                    with.y_scale(),
                                    with.x_scale(),
                                    with.height_scale(),
                                    with.width_scale()};
  require_types(layer.inputs[1].info(), kReals, "its scores");
  for (const SourceLayer::Output& output : layer.outputs) {
    if (output.declared) require_types(*output.declared, kFloats, "each output");
  }
  const Term boxes = as_floats(of_rank(layer.x(), 3));
  const Term scores = as_floats(of_rank(layer.inputs[1], 3, "its scores"));
  if (scores.fixed_size(2) != op.classes + 1) {
    unsupported("each box needs a score for the background and for {} classes, but has {}",
                op.classes, scores.size(2));
  }
  const Term anchors = layer.real_constant(layer.as<schema::Detection>().anchors());
  return layer.emit.terms(layer.emit.add_all(op, {boxes, scores, anchors}));
}

constexpr Mapping kAxisMappings[] = {
    {Kind::Reduce, reduce, kNumbers},
    {Kind::Mean, mean},
    {Kind::ArgMinMax, arg_min_max, kNumbers | kInt64, 1, Result::Own},
    {Kind::Softmax, softmax},
    {Kind::LogSoftmax, log_softmax},
    {Kind::BatchNormalization, batch_normalization},
    {Kind::InstanceNormalization, instance_normalization, kFloats},
    {Kind::L2Normalization, l2_normalization},
    {Kind::DetectionPostProcess, detection, kReals, 2, Result::Own, 4},
};

}  // namespace

std::span<const Mapping> axis_mappings() { return kAxisMappings; }

}  // namespace dunnock::armnn_file
