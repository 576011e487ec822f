// Written straight as text: a folder or a video has a line for each run, and a tree of values
// would take far longer than a small model does.

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <cmath>

#include "explain/json.hpp"
#include "io/console.hpp"
#include "results/results.hpp"

namespace dunnock::cli {
namespace {

std::string json_string(std::string_view text) { return explain::quoted(text); }

/// A float32 gets only the digits that tell it from its neighbours. NaN and infinity become null.
void append_number(std::string& json, double value) {
  const auto append = [&](auto number, auto... format) {
    std::array<char, 32> digits{};
    json.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, format...).ptr);
  };
  if (!std::isfinite(value)) {
    json += "null";
  } else if (value == std::floor(value) && std::abs(value) < 0x1p53) {
    append(static_cast<std::int64_t>(value));
  } else if (std::abs(value) < 0x1p127 && static_cast<float>(value) == value) {
    append(static_cast<float>(value), std::chars_format::general);
  } else {
    append(value, std::chars_format::general);
  }
}

template <typename Items, typename Append>
std::string json_array(const Items& items, const Append& append) {
  std::string json = "[";
  for (const auto& item : items) {
    if (json.size() > 1) json += ',';
    append(json, item);
  }
  return json += ']';
}

/// The fields of a class, without their braces.
std::string class_fields(const Class& found, const char* measure) {
  std::string json = fmt::format(R"("class":{})", found.index);
  if (!found.label.empty()) json += R"(,"label":)" + json_string(found.label);
  json += fmt::format(R"(,"{}":{})", measure, json_number(found.score));
  if (found.row) json += fmt::format(R"(,"row":{})", *found.row);
  return json;
}

std::string classes_json(const std::vector<Class>& classes, const char* measure) {
  return json_array(classes, [&](std::string& json, const Class& found) {
    json += '{' + class_fields(found, measure) + '}';
  });
}

void append_detection(std::string& json, const Detection& found) {
  json += fmt::format(R"({{{},"box":{}}})",
                      class_fields({found.index, found.label, found.score}, "score"),
                      json_array(found.box, append_number));
}

void append_output(std::string& json, const Summary& output) {
  json += fmt::format(R"({{"name":{},"type":"{}","shape":[{}],"min":{},"max":{},"mean":{})",
                      json_string(output.name), to_string(output.info.type),
                      fmt::join(output.info.shape, ","), json_number(output.least),
                      json_number(output.most), json_number(output.mean));
  if (output.nans != 0) json += fmt::format(R"(,"nans":{})", output.nans);
  if (!output.classes.empty()) json += R"(,"classes":)" + classes_json(output.classes, "score");
  if (output.values) json += R"(,"values":)" + json_array(*output.values, append_number);
  json += '}';
}

/// It has a point even if it is whole, so that a reader gives all times one type.
std::string json_seconds(double seconds) {
  const std::string json = fmt::format("{}", seconds);
  return json.find_first_of(".e") == std::string::npos ? json + ".0" : json;
}

void append_window(std::string& json, const WindowResult& window) {
  json += fmt::format(R"({{"start":{},"end":{},"outputs":{}}})", json_seconds(window.start),
                      json_seconds(window.end), json_array(window.outputs, append_output));
}

}  // namespace

std::string json_number(double value) {
  std::string json;
  append_number(json, value);
  return json;
}

std::string result_json(const std::string& input, const Result& result) {
  std::string json = "{";
  if (!input.empty()) json += fmt::format(R"("input":{},)", json_string(input));
  if (result.frame) {
    json += fmt::format(R"("frame":{},"time":{},)", result.frame->index,
                        json_seconds(std::round(result.frame->time * 1e6) / 1e6));
  }
  if (result.detections) {
    json += fmt::format(R"("detections":{},)", json_array(*result.detections, append_detection));
  }
  if (!result.mask_classes.empty()) {
    json += fmt::format(R"("segments":{},)", classes_json(result.mask_classes, "share"));
  }
  json += R"("outputs":)" + json_array(result.outputs, append_output);
  if (!result.windows.empty()) json += R"(,"windows":)" + json_array(result.windows, append_window);
  return json += "}\n";
}

std::string error_json(const std::string& input, const std::string& message) {
  return fmt::format("{{\"input\":{},\"error\":{}}}\n", json_string(input), json_string(message));
}

}  // namespace dunnock::cli
