#include "results/interpreter.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "results/segmentation.hpp"

namespace dunnock::cli {
namespace {

constexpr float kDetectionThreshold = 0.4F;
constexpr float kMaskThreshold = 0.5F;
constexpr float kOverlap = 0.45F;

Labels read_labels(const std::string& file) {
  if (file.empty()) return {};
  const std::string bytes = read_file(file);
  try {
    return decode_labels(bytes);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", file, error.what());
  }
}

std::vector<Class> shares_of(const std::vector<std::uint8_t>& mask, const Labels& labels) {
  std::array<double, kUnseen + 1> counts{};
  for (const std::uint8_t index : mask) ++counts[index];
  std::vector<Class> shares;
  for (int index = 0; index < kUnseen; ++index) {
    if (counts[index] == 0) continue;
    shares.push_back({index, labels.empty() ? "" : name_of(labels, index),
                      counts[index] / static_cast<double>(mask.size())});
  }
  std::ranges::stable_sort(shares, std::greater(), &Class::score);
  return shares;
}

std::string shapes_of(const std::vector<Summary>& outputs) {
  std::vector<std::string> shapes(outputs.size());
  std::ranges::transform(outputs, shapes.begin(), [](const Summary& output) {
    return fmt::format("'{}' {}", output.name, to_string(output.info.shape));
  });
  return "The model's outputs: " + join(shapes, ", ");
}

}  // namespace

Interpreter::Interpreter(const Model& model, const Arguments& arguments)
    : ports_(model.outputs()),
      arguments_(arguments),
      ssd_(arguments.head == Head::None ? find_ssd_outputs(model) : std::nullopt),
      labels_(read_labels(arguments.labels)) {}

const Labels& Interpreter::labels_of(std::size_t output) const {
  return labels_.empty() ? ports_[output].labels : labels_;
}

void Interpreter::refuse_labels(const std::string& reason) const {
  fail(ErrorKind::InvalidInput, "{}: it has {} labels, but {}", arguments_.labels, labels_.size(),
       reason);
}

std::vector<Summary> Interpreter::summarize(const std::vector<Tensor>& reals,
                                            const std::vector<bool>& hidden, bool likely_scores,
                                            int top) const {
  const bool alone = std::count(hidden.begin(), hidden.end(), false) == 1;
  std::vector<Summary> summaries;
  for (std::size_t index = 0; index < reals.size(); ++index) {
    if (hidden[index]) continue;
    const std::int64_t classes = ssd_ ? 0 : class_count(reals[index].shape());
    const Labels labels = labels_for(labels_of(index), classes);
    const bool scores =
        !labels.empty() || (classes > 1 && (arguments_.top || (alone && likely_scores)));
    summaries.push_back(cli::summarize(ports_[index], reals[index], labels,
                                       scores ? arguments_.top.value_or(top) : 0));
  }
  return summaries;
}

std::vector<Detection> Interpreter::detect(const std::vector<Tensor>& reals,
                                           const PhotoInput& input) const {
  const float threshold = arguments_.threshold.value_or(kDetectionThreshold);
  std::vector<Detection> found;
  std::int64_t classes = 0;
  Labels labels;
  if (ssd_) {
    std::vector<Tensor> floats(reals.size());
    std::ranges::transform(reals, floats.begin(),
                           [](const Tensor& real) { return dequantize(real); });
    found = ssd_detections(*ssd_, floats, input.mapping, threshold);
    classes = ssd_->class_count;
    labels = labels_of(ssd_->classes);
    if (ssd_->has_background && std::ssize(labels) - 1 == classes) labels.erase(labels.begin());
    labels = labels_for(labels, classes);
  } else {
    const auto table =
        std::ranges::find_if(reals, [](const Tensor& real) { return real.shape().rank() == 3; });
    const std::size_t index = table == reals.end() ? 0 : table - reals.begin();
    YoloDetections decoded =
        yolo_detections(arguments_.head, dequantize(reals.at(index)), input.mapping, threshold,
                        arguments_.overlap.value_or(kOverlap));
    found = std::move(decoded.found);
    classes = decoded.classes;
    labels = labels_for(labels_of(index), classes);
  }
  if (labels.empty() && !labels_.empty()) {
    refuse_labels(fmt::format("the model detects {} classes", classes));
  }
  map_to_photo(found, input.mapping, input.photo.width, input.photo.height);
  if (arguments_.top && std::ssize(found) > *arguments_.top) found.resize(*arguments_.top);
  for (Detection& detection : found) {
    if (!labels.empty()) detection.label = name_of(labels, detection.index);
  }
  return found;
}

std::vector<std::uint8_t> Interpreter::locate(const std::vector<Tensor>& reals,
                                              const PhotoInput& input, Result& result) const {
  if (ssd_ || arguments_.head != Head::None) {
    result.detections = detect(reals, input);
    return {};
  }
  const bool asked = !arguments_.mask.empty() || !arguments_.draw.empty();
  for (std::size_t index = 0; index < reals.size(); ++index) {
    const std::optional<ScoreMap> map = score_map(reals[index].shape(), input);
    if (!map) continue;
    const TensorInfo& info = ports_[index].info;
    const bool whole = !is_float(info.type) && !is_quantized(info);
    const Labels labels =
        whole && map->channels == 1
            ? labels_of(index)
            : labels_for(labels_of(index), std::max<std::int64_t>(map->channels, 2));
    if (labels.empty() && (!asked || !labels_.empty())) continue;
    if (!asked && map->channels > kUnseen) continue;
    if (arguments_.threshold && (whole || map->channels > 1)) {
      fail(ErrorKind::InvalidInput,
           "--threshold needs one probability for each place, but output '{}' is {}",
           ports_[index].name, to_string(TensorInfo{info.type, reals[index].shape()}));
    }
    std::vector<std::uint8_t> mask = segment(dequantize(reals[index]), *map, whole, input,
                                             arguments_.threshold.value_or(kMaskThreshold));
    result.segments = shares_of(mask, labels);
    return mask;
  }
  return {};
}

void Interpreter::require_flags_used(const Result& result) const {
  const bool segmented = !result.segments.empty();
  const bool labelled = std::ranges::any_of(result.outputs, [](const Summary& output) {
    return !output.classes.empty() && !output.classes[0].label.empty();
  });
  if (arguments_.head != Head::None && !result.detections) {
    fail(ErrorKind::InvalidInput, "--head can't be used with a recording");
  }
  if (!labels_.empty() && !labelled && !result.detections && !segmented) {
    refuse_labels(
        "no output has that many classes. Each class needs a line, a background class too, and a "
        "YOLO model needs --head. " +
        shapes_of(result.outputs));
  }
  if (!arguments_.mask.empty() && !segmented) {
    fail(ErrorKind::InvalidInput,
         "--mask needs a photo, and an output with classes for its rows and columns. {}",
         shapes_of(result.outputs));
  }
  if ((!arguments_.draw.empty() || arguments_.threshold) && !result.detections && !segmented) {
    fail(ErrorKind::InvalidInput,
         "--draw and --threshold need a photo, and a segmentation or detections: from SSD's "
         "post-processing operator, or from a YOLO head that --head names. {}",
         shapes_of(result.outputs));
  }
}

}  // namespace dunnock::cli
