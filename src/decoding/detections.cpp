#include "decoding/detections.hpp"

#include <algorithm>
#include <cmath>

#include "core/arithmetic.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"
#include "decoding/labels.hpp"
#include "decoding/outputs.hpp"
#include "runtime/compiled_model.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace decoding {
namespace {

constexpr float kDetectionThreshold = 0.4F;
/// As YOLO's own tools keep. It also bounds the time that suppression takes.
constexpr std::size_t kMostDetections = 300;
/// Quantisation may round a probability to over 1.
constexpr float kMostScore = 1.1F;

/// Which of a model's outputs come from SSD's post-processing operator.
struct SsdOutputs {
  std::size_t boxes = 0;
  std::size_t classes = 0;
  std::size_t scores = 0;
  std::optional<std::size_t> count{};
  std::int64_t class_count = 0;
};

/// Boxes in the input's pixels, best first, with no labels yet.
struct Found {
  std::vector<Detection> detections{};
  std::int64_t classes = 0;
  /// The output that may have the classes' labels.
  std::size_t output = 0;
};

/// The output that holds `value`, perhaps in another type or shape.
std::optional<std::size_t> output_of(Value value, const ir::Graph& graph) {
  auto output = std::ranges::find(graph.outputs, value);
  for (const ir::Node& node : graph.nodes) {
    if (output != graph.outputs.end()) break;
    const bool keeps_values = node.as<op::Quantize>() || node.as<op::Dequantize>() ||
                              node.as<op::Cast>() || node.as<op::Reshape>();
    if (!keeps_values || node.inputs[0] != value) continue;
    value = node.outputs[0];
    output = std::ranges::find(graph.outputs, value);
  }
  if (output == graph.outputs.end()) return std::nullopt;
  return output - graph.outputs.begin();
}

void keep_best_first(std::vector<Detection>& found) {
  std::erase_if(found, [](const Detection& detection) {
    return !std::ranges::all_of(detection.box, [](float edge) { return std::isfinite(edge); });
  });
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
}

bool overlaps(const Detection& one, const Detection& other, float most) {
  const auto area = [](float left, float top, float right, float bottom) {
    return std::max(right - left, 0.0F) * std::max(bottom - top, 0.0F);
  };
  const auto& a = one.box;
  const auto& b = other.box;
  const float shared =
      area(std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3]));
  return one.index == other.index &&
         shared > most * (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared);
}

std::vector<Detection> suppressed(std::vector<Detection> candidates, float overlap) {
  keep_best_first(candidates);
  std::vector<Detection> kept;
  for (const Detection& candidate : candidates) {
    if (kept.size() == kMostDetections) break;
    const auto hides = [&](const Detection& better) {
      return overlaps(better, candidate, overlap);
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(candidate);
  }
  return kept;
}

/// The cells of the grids with strides 8, 16, and so on up to `coarsest`.
std::int64_t cell_count(const FrameMapping& input, int coarsest) {
  std::int64_t count = 0;
  for (int stride = 8; stride <= coarsest; stride *= 2) {
    count += divide_up(input.input_width, stride) * divide_up(input.input_height, stride);
  }
  return count;
}

/// YOLOX gives a centre within its cell and the logarithm of a size, both in strides.
std::array<float, 4> from_cell(const std::array<float, 4>& raw, std::int64_t cell,
                               const FrameMapping& input) {
  for (int stride = 8;; stride *= 2) {
    const std::int64_t across = divide_up(input.input_width, stride);
    const std::int64_t cells = across * divide_up(input.input_height, stride);
    if (cell < cells) {
      const std::int64_t row = cell / across;
      const auto size = static_cast<float>(stride);
      return {(raw[0] + static_cast<float>(cell % across)) * size,
              (raw[1] + static_cast<float>(row)) * size, std::exp(raw[2]) * size,
              std::exp(raw[3]) * size};
    }
    cell -= cells;
  }
}

/// A head's table: for each anchor, a box, perhaps an objectness, and then the classes' scores.
struct HeadTable {
  std::span<const float> values{};
  std::int64_t anchors = 0;
  std::int64_t fields = 0;
  std::int64_t first_class = 0;
  bool anchors_last = false;

  [[nodiscard]] float at(std::int64_t anchor, std::int64_t field) const {
    return values[anchors_last ? field * anchors + anchor : anchor * fields + field];
  }
};

HeadTable table_of(Head head, const TensorView& output, const FrameMapping& input) {
  const Shape& shape = output.shape();
  const auto is_grid = [&](std::int64_t size) {
    const int each = head == Head::Yolov5 ? 3 : 1;
    return size == each * cell_count(input, 32) || size == each * cell_count(input, 64);
  };
  HeadTable table{.values = output.values<float>(),
                  .first_class = head == Head::Yolov8 ? 4 : 5,
                  .anchors_last = head == Head::Yolov8};
  if (shape.rank() >= 2) {
    // Some converters transpose the head.
    if (is_grid(shape[-1]) != is_grid(shape[-2])) table.anchors_last = is_grid(shape[-1]);
    table.anchors = shape[table.anchors_last ? -1 : -2];
    table.fields = shape[table.anchors_last ? -2 : -1];
  }
  // A table that is far wider than it is long is another family's, laid the other way.
  const bool crosswise =
      !is_grid(table.anchors) && table.fields > 1000 && table.fields > table.anchors;
  const bool several = shape.rank() > 3 && product(shape, 1, shape.rank() - 2) > 1;
  if (table.fields <= table.first_class || table.values.empty() || crosswise || several ||
      (head == Head::Yolox && !is_grid(table.anchors))) {
    fail(ErrorKind::InvalidInput, "the head needs an output of {}, found {}",
         head == Head::Yolov8   ? "[1, 4 + classes, anchors]"
         : head == Head::Yolov5 ? "[1, anchors, 5 + classes]"
                                : text("[1, {}, 5 + classes]", cell_count(input, 32)),
         to_string(shape));
  }
  return table;
}

/// Whether boxes are fractions of the input, as in exports to TFLite, and not its pixels.
bool has_fractions(const HeadTable& table) {
  constexpr float kMostFraction = 2;
  for (std::int64_t anchor = 0; anchor < table.anchors; ++anchor) {
    if (std::max(table.at(anchor, 0), table.at(anchor, 1)) > kMostFraction) return false;
  }
  return true;
}

std::optional<SsdOutputs> find_ssd_outputs(const Model& model) {
  const ir::Graph& graph = Internals::compiled(model)->module.graph;
  const auto node = std::ranges::find_if(graph.nodes, &ir::Node::as<op::DetectionPostProcess>);
  if (node == graph.nodes.end()) return std::nullopt;
  const auto find = [&](int index) { return output_of(node->outputs[index], graph); };
  const auto boxes = find(0);
  const auto classes = find(1);
  const auto scores = find(2);
  if (!boxes || !classes || !scores) return std::nullopt;
  return SsdOutputs{*boxes, *classes, *scores, find(3),
                    node->as<op::DetectionPostProcess>()->classes};
}

/// `outputs` are float32.
Found ssd_detections(const SsdOutputs& where, const std::vector<Tensor>& outputs,
                     const FrameMapping& input, float threshold) {
  const auto boxes = outputs[where.boxes].values<float>();
  const auto classes = outputs[where.classes].values<float>();
  const auto scores = outputs[where.scores].values<float>();
  const auto counts =
      where.count ? outputs[*where.count].values<float>() : std::span<const float>();
  // A batch holds copies of one photo.
  const std::size_t rows = std::min({boxes.size() / 4, classes.size(), scores.size()}) /
                           std::max<std::size_t>(counts.size(), 1);
  const auto width = static_cast<float>(input.input_width);
  const auto height = static_cast<float>(input.input_height);
  std::vector<Detection> found;
  for (std::size_t row = 0; row < rows && (counts.empty() || static_cast<float>(row) < counts[0]);
       ++row) {
    const float* box = &boxes[4 * row];
    if (scores[row] >= threshold && classes[row] >= 0 && classes[row] < 0x1p31F) {
      found.push_back({std::lround(classes[row]),
                       "",
                       scores[row],
                       {box[1] * width, box[0] * height, box[3] * width, box[2] * height}});
    }
  }
  keep_best_first(found);
  return {std::move(found), where.class_count, where.classes};
}

/// From a raw float32 head.
Found yolo_detections(Head head, const TensorView& output, const FrameMapping& input,
                      float threshold, float overlap) {
  const HeadTable table = table_of(head, output, input);
  const bool fractions = head != Head::Yolox && has_fractions(table);
  std::vector<Detection> candidates;
  for (std::int64_t anchor = 0; anchor < table.anchors; ++anchor) {
    std::int64_t best = table.first_class;
    for (std::int64_t field = best + 1; field < table.fields; ++field) {
      if (table.at(anchor, field) > table.at(anchor, best)) best = field;
    }
    const float score = table.at(anchor, best) * (head == Head::Yolov8 ? 1 : table.at(anchor, 4));
    if (!(score >= threshold)) continue;
    if (score > kMostScore) {
      fail(ErrorKind::InvalidInput,
           "the head needs scores from 0 to 1, found {}; the output has logits, or another layout",
           score);
    }
    std::array<float, 4> box{};  // The centre and the size.
    for (int field = 0; field < 4; ++field) {
      const int side = field % 2 == 0 ? input.input_width : input.input_height;
      box[field] = table.at(anchor, field) * static_cast<float>(fractions ? side : 1);
    }
    if (head == Head::Yolox) box = from_cell(box, anchor, input);
    candidates.push_back(
        {best - table.first_class,
         "",
         score,
         {box[0] - box[2] / 2, box[1] - box[3] / 2, box[0] + box[2] / 2, box[1] + box[3] / 2}});
  }
  return {suppressed(std::move(candidates), overlap), table.fields - table.first_class};
}

/// Moves the boxes to the frame, and drops those that miss it.
void map_to_frame(std::vector<Detection>& detections, const FrameMapping& mapping) {
  for (Detection& detection : detections) {
    for (const int corner : {0, 2}) {
      float& x = detection.box[corner];
      float& y = detection.box[corner + 1];
      x = std::clamp(mapping.frame_x(x), 0.0F, static_cast<float>(mapping.frame_width));
      y = std::clamp(mapping.frame_y(y), 0.0F, static_cast<float>(mapping.frame_height));
    }
  }
  std::erase_if(detections, [](const Detection& detection) {
    return detection.box[2] <= detection.box[0] || detection.box[3] <= detection.box[1];
  });
}

Found find_boxes(const Model& model, const Tensors& outputs, const FrameMapping& mapping,
                 const DecodeOptions& options) {
  const std::vector<Port>& ports = model.outputs();
  const std::vector<size_t> indices = candidates(ports, outputs, options);
  const float threshold = options.threshold.value_or(kDetectionThreshold);
  if (options.head != Head::None) {
    const auto table = std::ranges::find_if(
        indices, [&](size_t index) { return outputs[index].shape().rank() == 3; });
    const size_t index = table == indices.end() ? indices[0] : *table;
    Found found = yolo_detections(options.head, real_floats(outputs[index], ports[index]), mapping,
                                  threshold, options.overlap);
    found.output = index;
    return found;
  }
  const std::optional<SsdOutputs> ssd = find_ssd_outputs(model);
  if (!ssd) {
    fail(ErrorKind::InvalidInput,
         "the model doesn't end in SSD's post-processing operator, so its head must be named. {}",
         describe_outputs(outputs));
  }
  std::vector<Tensor> floats(ports.size());
  for (size_t index = 0; index < ports.size(); ++index)
    floats[index] = real_floats(outputs[index], ports[index]);
  return ssd_detections(*ssd, floats, mapping, threshold);
}

}  // namespace

bool gives_detections(const Model& model) { return find_ssd_outputs(model).has_value(); }

}  // namespace decoding

std::vector<Detection> detect(const Model& model, const Tensors& outputs,
                              const FrameMapping& mapping, const DecodeOptions& options) {
  using namespace decoding;
  return runtime::guarded([&] {
    require_frame(mapping);
    auto [found, classes, output] = find_boxes(model, outputs, mapping, options);
    const Labels labels =
        required_labels(options.labels, model.outputs()[output].labels, classes, "detects");
    map_to_frame(found, mapping);
    if (options.top && std::ssize(found) > *options.top) found.resize(*options.top);
    for (Detection& detection : found) detection.label = label_of(labels, detection.index);
    return found;
  });
}

}  // namespace dunnock
