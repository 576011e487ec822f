#include "json.hpp"

#include <nlohmann/json.hpp>

namespace dunnock::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// An unknown rank is null, and an unknown size -1.
Json object(const Shape& shape) {
  return shape.has_rank() ? Json(std::vector(shape.begin(), shape.end())) : Json();
}

Json object(const Port& port) {
  Json json{{"name", port.name},
            {"type", std::string(to_string(port.info.type))},
            {"shape", object(port.info.shape)}};
  if (const Quantization& quantization = port.info.quantization; !quantization.empty()) {
    json["quantization"] = {{"scales", quantization.scales},
                            {"zero_points", quantization.zero_points},
                            {"axis", quantization.axis}};
  }
  if (!port.alias.empty()) json["alias"] = port.alias;
  if (port.default_shape.has_rank()) json["default_shape"] = object(port.default_shape);
  if (!port.mean.empty()) json["mean"] = port.mean;
  if (!port.deviation.empty()) json["scale"] = port.deviation;
  if (port.sample_rate != 0) json["sample_rate"] = port.sample_rate;
  if (!port.labels.empty()) json["labels"] = port.labels;
  return json;
}

Json array(const std::vector<Port>& ports) {
  Json json = Json::array();
  for (const Port& port : ports) json.push_back(object(port));
  return json;
}

Json object(const NodeInfo& node) {
  Json json{{"name", node.name},
            {"op", node.op},
            {"backend", node.backend.empty() ? Json() : Json(node.backend)}};
  if (!node.reason.empty()) json["reason"] = node.reason;
  json["depth"] = node.depth;
  json["inputs"] = array(node.inputs);
  json["outputs"] = array(node.outputs);
  return json;
}

Json object(const Timing& timing) {
  return {{"load_ms", timing.load_ms},
          {"first_run_ms", timing.first_run_ms},
          {"min_ms", timing.min_ms},
          {"median_ms", timing.median_ms},
          {"p99_ms", timing.p99_ms},
          {"peak_memory_bytes", timing.peak_memory_bytes},
          {"runs", timing.runs},
          {"threads", timing.threads},
          {"idle_memory_bytes", timing.idle_memory_bytes}};
}

Json object(const WorkloadTiming& workload) {
  return {{"id", workload.id},
          {"name", workload.name},
          {"backend", workload.backend},
          {"kernel", workload.kernel},
          {"inputs", workload.inputs},
          {"outputs", workload.outputs},
          {"median_ms", workload.median_ms},
          {"calls", workload.calls},
          {"operations", workload.operations},
          {"bytes", workload.bytes},
          {"gflop_per_s", workload.rate(workload.operations)},
          {"gb_per_s", workload.rate(workload.bytes)}};
}

}  // namespace

std::string network_json(const Network& network, const std::vector<NodeInfo>& nodes) {
  Json json{{"signatures", network.signatures()},
            {"inputs", array(network.inputs())},
            {"outputs", array(network.outputs())},
            {"nodes", Json::array()}};
  for (const NodeInfo& node : nodes) json["nodes"].push_back(object(node));
  return dump(json);
}

std::string backends_json(const std::vector<BackendInfo>& backends) {
  Json json = Json::array();
  for (const BackendInfo& backend : backends) {
    json.push_back({{"name", backend.name},
                    {"available", backend.available},
                    {"description", backend.description}});
  }
  return dump(json);
}

std::string timing_json(const Timing& timing) { return dump(object(timing)); }

std::string profile_json(const Profile& profile) {
  Json json = object(profile.timing);
  Json& workloads = json["workloads"] = Json::array();
  for (const WorkloadTiming& workload : profile.workloads) workloads.push_back(object(workload));
  return dump(json);
}

std::string valid_utf8(std::string_view text) {
  return Json::parse(dump(std::string(text))).get<std::string>();
}

}  // namespace dunnock::cli
