#include <cmath>
#include <nlohmann/json.hpp>

#include "io/console.hpp"
#include "results/results.hpp"

namespace dunnock::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// A float32 gets only the digits that tell it from its neighbours. NaN and infinity become null.
Json number(double value) {
  if (!std::isfinite(value)) return nullptr;
  if (value == std::floor(value) && std::abs(value) < 0x1p53)
    return static_cast<std::int64_t>(value);
  const bool single = std::abs(value) < 0x1p127 && static_cast<float>(value) == value;
  return single ? std::strtod(fmt::format("{}", static_cast<float>(value)).c_str(), nullptr)
                : value;
}

template <typename Numbers>
Json numbers(const Numbers& values) {
  Json json = Json::array();
  for (const double value : values) json.push_back(number(value));
  return json;
}

Json object(const Class& found, const char* measure) {
  Json json{{"class", found.index}};
  if (!found.label.empty()) json["label"] = found.label;
  json[measure] = number(found.score);
  if (found.row) json["row"] = *found.row;
  return json;
}

Json array(const std::vector<Summary>& outputs) {
  Json all = Json::array();
  for (const Summary& output : outputs) {
    Json json{{"name", output.name},
              {"type", std::string(to_string(output.info.type))},
              {"shape", std::vector(output.info.shape.begin(), output.info.shape.end())},
              {"min", number(output.least)},
              {"max", number(output.most)},
              {"mean", number(output.mean)}};
    if (output.nans != 0) json["nans"] = output.nans;
    for (const Class& found : output.classes) json["classes"].push_back(object(found, "score"));
    if (output.values) json["values"] = numbers(*output.values);
    all.push_back(std::move(json));
  }
  return all;
}

}  // namespace

std::string result_json(const std::string& input, const Result& result) {
  Json json = Json::object();
  if (!input.empty()) json["input"] = input;
  if (result.frame) {
    json["frame"] = result.frame->index;
    json["time"] = std::round(result.frame->time * 1e6) / 1e6;
  }
  if (result.detections) {
    Json& all = json["detections"] = Json::array();
    for (const Detection& found : *result.detections) {
      all.push_back(object({found.index, found.label, found.score}, "score"));
      all.back()["box"] = numbers(found.box);
    }
  }
  for (const Class& found : result.mask_classes) json["segments"].push_back(object(found, "share"));
  json["outputs"] = array(result.outputs);
  for (const WindowResult& window : result.windows) {
    json["windows"].push_back(
        {{"start", window.start}, {"end", window.end}, {"outputs", array(window.outputs)}});
  }
  return line(json);
}

std::string error_json(const std::string& input, const std::string& message) {
  return line({{"input", input}, {"error", message}});
}

}  // namespace dunnock::cli
