// Custom operators that are common enough to count as part of the format.

#include "formats/tflite/settings.hpp"

namespace dunnock::tflite {
namespace {

/// The spatial entries of a list that has one for each of five axes.
std::vector<int64_t> spatial(const Settings& settings, const char* key) {
  const std::vector<int64_t> all = settings.integers(key);
  if (all.size() != 5 || all[0] != 1 || all[4] != 1) {
    invalid("the option \"{}\" must have five entries, with 1 at each end", key);
  }
  return {all.begin() + 1, all.end() - 1};
}

Values detection_post_process(const SourceLayer& layer) {
  const Settings settings(layer);
  op::DetectionPostProcess op{
      .classes = settings["num_classes"].AsInt64(),
      .max_detections = settings["max_detections"].AsInt64(),
      .max_classes_per_detection = settings["max_classes_per_detection"].AsInt64(),
      .per_class_suppression = settings.optional("use_regular_nms").AsBool(),
      .score_threshold = settings.optional("nms_score_threshold").AsFloat(),
      .overlap_threshold = settings["nms_iou_threshold"].AsFloat(),
      .y_scale = settings["y_scale"].AsFloat(),
      .x_scale = settings["x_scale"].AsFloat(),
      .height_scale = settings["h_scale"].AsFloat(),
      .width_scale = settings["w_scale"].AsFloat()};
  if (const auto most = settings.optional("detections_per_class"); !most.IsNull()) {
    op.detections_per_class = most.AsInt64();
  }
  Values inputs;
  for (const Value input : layer.exactly(3)) inputs.push_back(real(layer.emit.term(input)));
  return layer.emit.add_all(op, inputs);
}

template <op::PoolKind kKind>
Values pool_3d(const SourceLayer& layer) {
  const Settings settings(layer);
  const std::string format = settings["data_format"].AsString().str();
  const std::string padding = settings["padding"].AsString().str();
  if (format != "NDHWC") unsupported("its data format is \"{}\", not NDHWC", format);
  if (padding != "SAME" && padding != "VALID") unsupported("its padding is \"{}\"", padding);
  const op::Window window{.strides = spatial(settings, "strides"),
                          .padding = padding == "SAME" ? op::Padding::Same : op::Padding::Explicit};
  const op::Pool pool{.kind = kKind,
                      .size = spatial(settings, "ksize"),
                      .window = window,
                      .rounding = op::Rounding::TiesAway};
  return {layer.emit.add(pool, layer.exactly(1))};
}

constexpr Mapping kCustomMappings[] = {
    custom("TFLite_Detection_PostProcess", "DetectionPostProcess", detection_post_process),
    custom("AveragePool3D", "AveragePool", pool_3d<op::PoolKind::Average>),
    custom("MaxPool3D", "MaxPool", pool_3d<op::PoolKind::Max>),
};

}  // namespace

std::span<const Mapping> custom_mappings() { return kCustomMappings; }

}  // namespace dunnock::tflite
