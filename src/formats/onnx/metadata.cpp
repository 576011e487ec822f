#include "formats/onnx/metadata.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/errors.hpp"
#include "core/unicode.hpp"
#include "formats/labels.hpp"
#include "formats/onnx/picture_channels.hpp"

namespace dunnock::onnx {
namespace {

/// Each port gets a copy of the labels, so what they get is bounded by more than the file's size.
constexpr size_t kMostPorts = 64;

/// The properties, whose keys may be in either case.
class Properties {
 public:
  explicit Properties(const proto::Model& model) {
    const std::map sorted(model.metadata.begin(), model.metadata.end());
    for (const auto& [key, value] : sorted) values_[lower_case(key)] = value;
  }

  /// The value of the first of these that is there, or else an empty one.
  [[nodiscard]] std::string_view operator[](std::initializer_list<const char*> keys) const {
    for (const char* key : keys) {
      if (const auto found = values_.find(key); found != values_.end()) return found->second;
    }
    return {};
  }

 private:
  std::map<std::string, std::string_view> values_;
};

/// "0.5", "[0.485, 0.456, 0.406]" and the like; or none, if it is anything else.
std::vector<float> numbers_in(std::string_view text) {
  std::vector<float> numbers;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of("[](), \t\r\n"), text.size()));
    if (text.empty()) return numbers;
    float& number = numbers.emplace_back();
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), number);
    if (parsed.ec != std::errc() || !std::isfinite(number)) return {};
    text.remove_prefix(parsed.ptr - text.data());
  }
}

/// Sets the mean and deviation of levels from 0 to 255.
void read_scaling(const Properties& properties, Port& port) {
  const std::string range = lower_case(properties[{"image.nominalpixelrange"}]);
  const std::string_view means = properties[{"image_mean", "mean"}];
  const std::string_view deviations = properties[{"image_std", "std"}];
  if (!means.empty() || !deviations.empty()) {
    // Statistics say more than a range does, and show which range they are for.
    std::vector<float> mean = numbers_in(means);
    std::vector<float> deviation = numbers_in(deviations);
    const auto is_positive = [](float value) { return std::isnormal(value) && value > 0; };
    if (mean.empty() || deviation.empty() || !std::ranges::all_of(deviation, is_positive)) return;
    // A mean of 0 with a deviation of 1 is no change, and doesn't show of what.
    if (std::ranges::count(mean, 0) != std::ssize(mean) ||
        std::ranges::count(deviation, 1) != std::ssize(deviation)) {
      port.mean = std::move(mean);
      port.deviation = std::move(deviation);
      return;
    }
  }
  const auto set = [&](float mean, float deviation) {
    port.mean = {mean};
    port.deviation = {deviation};
  };
  if (range == "nominalrange_0_255") set(0, 1);
  if (range == "nominalrange_16_235") set(-16 * 255.0F / 219, 255.0F / 219);
  if (range == "normalized_1_1") set(127.5F, 127.5F);
  // Ultralytics' exporter signs its files, and all of them take 0 to 1.
  if (range == "normalized_0_1" || (range.empty() && properties[{"author"}] == "Ultralytics"))
    set(0, 255);
}

/// Metadata is advice, so a list that can't be read is left out.
std::vector<std::string> labels_in(std::string_view text) {
  try {
    return text.empty() ? formats::Labels() : formats::parse_labels(text);
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

void read_metadata(const proto::Model& model, ir::Module& module) {
  Metadata& metadata = module.metadata;
  metadata.producer = model.producer;
  metadata.producer_version = model.producer_version;
  metadata.domain = model.domain;
  metadata.version = model.version;
  metadata.description = model.description;
  metadata.graph_name = model.graph.name;
  metadata.graph_description = model.graph.description;
  for (const auto& [key, value] : model.metadata) metadata.properties.emplace_back(key, value);

  const Properties properties(model);
  const std::vector<float> rate = numbers_in(properties[{"sample_rate", "sampling_rate"}]);
  for (size_t index = 0; index < std::min(module.inputs.size(), kMostPorts); ++index) {
    Port& port = module.inputs[index];
    const Shape& shape = port.info.shape;
    if (rate.size() == 1 && rate[0] >= 1 && rate[0] < 0x1p31F)
      port.sample_rate = static_cast<int>(rate[0]);
    if (shape.has_rank() && shape.rank() != 3 && shape.rank() != 4) continue;
    read_scaling(properties, port);
    port.bgr = lower_case(properties[{"image.bitmappixelformat"}]) == "bgr8";
    port.default_shape = picture_channels(module.graph, module.graph.inputs[index]);
  }
  const std::vector<std::string> labels =
      labels_in(properties[{"names", "labels", "id2label", "class_names", "classes"}]);
  for (size_t index = 0; index < std::min(module.outputs.size(), kMostPorts); ++index) {
    module.outputs[index].labels = labels;
  }
}

}  // namespace dunnock::onnx
