// Custom operators that are common enough to count as part of the format.

#include <flatbuffers/flexbuffers.h>

#include <array>
#include <cstring>

#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

/// A custom operator's options, as a verified FlexBuffers map.
class Settings {
 public:
  explicit Settings(const Layer& layer) : bytes_(layer.node.custom_options.size()) {
    std::ranges::transform(layer.node.custom_options, bytes_.begin(),
                           [](std::byte byte) { return static_cast<uint8_t>(byte); });
    std::vector<uint8_t> visited;
    if (bytes_.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
        !flexbuffers::VerifyBuffer(bytes_.data(), bytes_.size(), &visited) ||
        !flexbuffers::GetRoot(bytes_).IsMap()) {
      invalid("the options of \"{}\" are missing or corrupt", layer.name);
    }
  }

  [[nodiscard]] flexbuffers::Reference optional(const char* key) const {
    return flexbuffers::GetRoot(bytes_).AsMap()[key];
  }
  [[nodiscard]] flexbuffers::Reference operator[](const char* key) const {
    if (optional(key).IsNull()) invalid("the option \"{}\" is missing", key);
    return optional(key);
  }

  /// The spatial entries of a list that has one for each of five axes.
  [[nodiscard]] std::vector<int64_t> spatial(const char* key) const {
    const flexbuffers::Reference list = (*this)[key];
    std::vector<int64_t> all;
    const auto copy = [&](const auto& entries) {
      for (size_t i = 0; i < entries.size(); ++i) all.push_back(entries[i].AsInt64());
    };
    list.IsTypedVector() ? copy(list.AsTypedVector()) : copy(list.AsVector());
    if (all.size() != 5 || all[0] != 1 || all[4] != 1) {
      invalid("the option \"{}\" must have five entries, with 1 at each end", key);
    }
    return {all.begin() + 1, all.end() - 1};
  }

 private:
  std::vector<uint8_t> bytes_;
};

Values detection_post_process(const Layer& layer) {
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
  for (const Value input : layer.exactly(3)) inputs.push_back(real(layer.emit, input));
  return layer.emit.add_all(op, inputs);
}

/// MediaPipe's options are three int32s: the padding, and the strides across and down.
Values transposed_with_bias(const Layer& layer) {
  constexpr int32_t kSame = 1;
  constexpr int32_t kValid = 2;
  std::array<int32_t, 3> fields{};
  if (layer.node.custom_options.size() >= sizeof fields) {
    std::memcpy(fields.data(), layer.node.custom_options.data(), sizeof fields);
  }
  if (fields[0] != kSame && fields[0] != kValid) {
    invalid("the options of \"{}\" are missing or corrupt", layer.name);
  }
  const op::Window window{
      .strides = {fields[2], fields[1]},
      .padding = fields[0] == kSame ? op::Padding::Same : op::Padding::Explicit};
  return layer.add(op::TransposedConvolution{window}, layer.exactly(3));
}

template <op::PoolKind kKind>
Values pool_3d(const Layer& layer) {
  const Settings settings(layer);
  const std::string format = settings["data_format"].AsString().str();
  const std::string padding = settings["padding"].AsString().str();
  if (format != "NDHWC") unsupported("its data format is \"{}\", not NDHWC", format);
  if (padding != "SAME" && padding != "VALID") unsupported("its padding is \"{}\"", padding);
  const op::Window window{.strides = settings.spatial("strides"),
                          .padding = padding == "SAME" ? op::Padding::Same : op::Padding::Explicit};
  const op::Pool pool{.kind = kKind,
                      .size = settings.spatial("ksize"),
                      .window = window,
                      .rounding = op::Rounding::TiesAway};
  return {layer.emit.add(pool, layer.exactly(1))};
}

constexpr Mapping custom(std::string_view name, std::string_view lowered_to,
                         Values (*lower)(const Layer&)) {
  return {.name = name, .lowered_to = lowered_to, .lower = lower, .is_custom = true};
}

constexpr Mapping kMappings[] = {
    custom("TFLite_Detection_PostProcess", "DetectionPostProcess", detection_post_process),
    custom("Convolution2DTransposeBias", "TransposedConvolution", transposed_with_bias),
    custom("AveragePool3D", "AveragePool", pool_3d<op::PoolKind::Average>),
    custom("MaxPool3D", "MaxPool", pool_3d<op::PoolKind::Max>),
};

}  // namespace

std::span<const Mapping> custom_mappings() { return kMappings; }

}  // namespace dunnock::tflite
