// All the JSON that the library writes, in one file since its library is slow to compile.

#include "explain/json.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "explain/timing.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace {

using explain::Clock;
using explain::milliseconds;
using Json = nlohmann::ordered_json;

std::string dump(const Json& json, int indent, bool ascii = false) {
  return json.dump(indent, ' ', ascii, Json::error_handler_t::replace);
}

Json name_or_null(const std::string& name) { return name.empty() ? Json() : Json(name); }

template <typename Item>
Json array(const std::vector<Item>& items);

/// An unknown rank is null, and an unknown size -1.
Json object(const Shape& shape) {
  return shape.has_rank() ? Json(std::vector(shape.begin(), shape.end())) : Json();
}

Json object(const TensorInfo& info) { return to_string(info); }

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
  if (!port.dimension_names.empty()) json["dimension_names"] = port.dimension_names;
  return json;
}

/// What the file lacks is left out, and a buffer has just its size.
Json object(const Metadata& metadata) {
  Json json = Json::object();
  for (const auto& [key, text] : explain::texts_of(metadata)) json[key] = text;
  if (metadata.version) json["version"] = *metadata.version;
  // Of a repeated key, the last counts.
  const std::map<std::string, std::string> properties(metadata.properties.rbegin(),
                                                      metadata.properties.rend());
  if (!properties.empty()) json["properties"] = properties;
  for (const auto& [name, bytes] : metadata.buffers) {
    json["buffers"].push_back({{"name", name}, {"bytes", bytes.size()}});
  }
  if (!metadata.optional_inputs.empty()) json["optional_inputs"] = array(metadata.optional_inputs);
  return json;
}

Json object(const InspectedNode& node) {
  Json json{{"name", node.name}, {"op", node.op}, {"backend", name_or_null(node.backend)}};
  if (!node.reason.empty()) json["reason"] = node.reason;
  json["depth"] = node.depth;
  json["operations"] = node.operations;
  json["weight_bytes"] = node.weight_bytes;
  json["inputs"] = array(node.inputs);
  json["outputs"] = array(node.outputs);
  return json;
}

Json object(const Edge& edge) {
  return {{"from", edge.from},
          {"from_port", edge.from_port},
          {"to", edge.to},
          {"to_port", edge.to_port}};
}

Json object(const PartitionInfo& partition) {
  return {{"backend", name_or_null(partition.backend)},
          {"nodes", partition.nodes},
          {"operations", partition.operations}};
}

Json object(const OperatorCount& count) {
  return {{"op", count.op}, {"backend", name_or_null(count.backend)}, {"count", count.count}};
}

Json object(const NearMiss& miss) {
  return {{"node", miss.node}, {"pattern", miss.pattern}, {"reason", miss.reason}};
}

Json object(const MemoryBlock& block) {
  return {{"name", block.name},
          {"arena", block.arena},
          {"offset", block.offset},
          {"bytes", block.bytes},
          {"first_workload", block.first_workload},
          {"last_workload", block.last_workload},
          {"is_scratch", block.is_scratch}};
}

Json object(const Inspection& inspection) {
  return {{"signatures", inspection.signatures},
          {"metadata", object(inspection.metadata)},
          {"inputs", array(inspection.inputs)},
          {"outputs", array(inspection.outputs)},
          {"runnable", inspection.runnable},
          {"weight_bytes", inspection.weight_bytes},
          {"planned_shapes", array(inspection.planned_shapes)},
          {"operations", inspection.operations},
          {"working_bytes", inspection.working_bytes},
          {"exact", inspection.exact},
          {"operators", array(inspection.operators)},
          {"partitions", array(inspection.partitions)},
          {"nodes", array(inspection.nodes)},
          {"edges", array(inspection.edges)},
          {"memory", array(inspection.memory)},
          {"near_misses", array(inspection.near_misses)}};
}

Json object(const BackendInfo& backend) {
  return {{"name", backend.name},
          {"available", backend.available},
          {"description", backend.description}};
}

Json object(const Timing& timing) {
  return {{"load_ms", timing.load_ms}, {"first_run_ms", timing.first_run_ms},
          {"min_ms", timing.min_ms},   {"median_ms", timing.median_ms},
          {"p99_ms", timing.p99_ms},   {"peak_memory_bytes", timing.peak_memory_bytes},
          {"runs", timing.runs},       {"threads", timing.threads}};
}

Json object(const LoadPhase& phase) {
  return {{"name", phase.name}, {"ms", milliseconds(phase.duration)}};
}

template <typename Workload>
Json identity(const Workload& workload) {
  return {{"id", workload.id},
          {"name", workload.name},
          {"backend", workload.backend},
          {"kernel", workload.kernel}};
}

Json object(const WorkloadProfile& workload) {
  Json json = identity(workload);
  if (!workload.reason.empty()) json["reason"] = workload.reason;
  json["operators"] = workload.operators;
  json["nodes"] = workload.nodes;
  json["inputs"] = array(workload.inputs);
  json["outputs"] = array(workload.outputs);
  json["median_ms"] = workload.median_ms;
  json["calls"] = workload.calls;
  json["operations"] = workload.operations;
  json["bytes"] = workload.bytes;
  json["gflop_per_s"] = workload.gflop_per_s;
  json["gb_per_s"] = workload.gb_per_s;
  return json;
}

Json object(const OperatorProfile& total) {
  Json json = Json::object();
  json["op"] = total.op;
  json["backend"] = total.backend;
  json["workloads"] = total.workloads;
  json["ms"] = total.ms;
  json["operations"] = total.operations;
  json["bytes"] = total.bytes;
  return json;
}

Json object(const Roof& roof) {
  return {{"backend", roof.backend},
          {"name", roof.name},
          {"gflop_per_s", roof.gflop_per_s},
          {"gb_per_s", roof.gb_per_s}};
}

Json object(const Profile& profile) {
  Json json = object(profile.timing);
  json["load_phases"] = array(profile.load_phases);
  json["planning_ms"] = profile.planning_ms;
  json["first_planning_ms"] = profile.first_planning_ms;
  json["operators"] = array(profile.operators);
  json["workloads"] = array(profile.workloads);
  json["memory"] = array(profile.memory);
  json["roofs"] = array(profile.roofs);
  return json;
}

/// JSON has no infinity, so that is null.
void add(Json& json, const char* key, const std::optional<Difference>& difference) {
  if (!difference) return;
  json[key] = {{"relative", difference->relative}, {"largest", difference->largest}};
}

Json object(const WorkloadComparison& workload) {
  Json json = identity(workload);
  add(json, "made", workload.made);
  add(json, "carried", workload.carried);
  add(json, "total", workload.total);
  json["departs"] = workload.departs;
  return json;
}

Json object(const OutputComparison& output) {
  Json json = Json::object({{"name", output.name}});
  add(json, "total", output.total);
  add(json, "expected", output.expected);
  return json;
}

Json object(const Finding& finding) {
  return {{"kind", std::string(to_string(finding.kind))},
          {"is_difference", finding.is_difference},
          {"workload", finding.workload < 0 ? Json() : Json(finding.workload)},
          {"name", finding.name},
          {"message", finding.message}};
}

Json object(const Comparison& comparison) {
  return {{"agrees", comparison.agrees},
          {"findings", array(comparison.findings)},
          {"outputs", array(comparison.outputs)},
          {"workloads", array(comparison.workloads)}};
}

template <typename Item>
Json array(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(object(item));
  return json;
}

template <typename Result>
std::string document(const Result& result) {
  return runtime::guarded([&] { return dump(object(result), 2) + '\n'; });
}

/// Events in Chrome's trace format.
class Trace {
 public:
  explicit Trace(const Profile& profile) : threads_(profile.timing.threads) {
    events_.push_back(label("process_name", 0, "dunnock"));
    for (const WorkloadProfile& workload : profile.workloads) workloads_[workload.id] = &workload;
    add_load(profile.load_phases);
    const std::span<const WorkloadCall> calls = profile.timeline;
    for (auto first = calls.begin(); first != calls.end();) {
      const auto end = std::find_if(first, calls.end(),
                                    [&](const auto& call) { return call.run != first->run; });
      add_run({first, end});
      first = end;
    }
  }

  Json take() { return {{"displayTimeUnit", "ms"}, {"traceEvents", std::move(events_)}}; }

 private:
  static Json label(const char* kind, int track, const std::string& name) {
    return {{"ph", "M"},
            {"name", kind},
            {"pid", 1},
            {"tid", track},
            {"args", Json::object({{"name", name}})}};
  }

  int track(const std::string& name) {
    const auto [entry, is_new] = tracks_.try_emplace(name, static_cast<int>(tracks_.size()) + 2);
    if (is_new) events_.push_back(label("thread_name", entry->second, name));
    return entry->second;
  }

  /// What was left out of the timeline takes no room: what is added next follows what was before.
  void resume_at(Clock::time_point start) { origin_ = start - end_; }

  Json& add_slice(int track, const std::string& name, const std::string& category,
                  Clock::time_point start, Clock::duration duration) {
    end_ = std::max(end_, start + duration - origin_);
    events_.push_back({{"ph", "X"},
                       {"name", name},
                       {"cat", category},
                       {"pid", 1},
                       {"tid", track},
                       {"ts", 1000 * milliseconds(start - origin_)},
                       {"dur", 1000 * milliseconds(duration)}});
    return events_.back();
  }

  void add_load(const std::vector<LoadPhase>& phases) {
    const int own = track("load and runs");
    for (int thread = 0; thread < threads_; ++thread) track(text("thread {}", thread));
    if (!phases.empty()) resume_at(phases.front().start);
    for (const LoadPhase& phase : phases) {
      add_slice(own, phase.name, "load", phase.start, phase.duration);
    }
  }

  void add_run(std::span<const WorkloadCall> calls) {
    const Clock::time_point start = calls.front().start;
    end_ += std::chrono::microseconds(1);
    resume_at(start);
    for (const WorkloadCall& call : calls) {
      if (workloads_.contains(call.id)) add_call(call, *workloads_[call.id]);
    }
    add_slice(track("load and runs"), text("run {}", calls.front().run), "run", start,
              origin_ + end_ - start);
  }

  void add_call(const WorkloadCall& call, const WorkloadProfile& workload) {
    const int own = track(call.on_device ? workload.backend + " device" : "thread 0");
    add_slice(own, workload.name, workload.backend, call.start, call.duration)["args"] = {
        {"id", workload.id},
        {"kernel", workload.kernel},
        {"operators", workload.operators},
        {"inputs", array(workload.inputs)},
        {"outputs", array(workload.outputs)}};
    for (const ThreadSpan& span : call.threads) {
      if (span.thread == 0) continue;
      add_slice(track(text("thread {}", span.thread)), workload.name, workload.backend, span.start,
                span.duration)["args"]["id"] = workload.id;
    }
  }

  int threads_;
  Json events_ = Json::array();
  std::map<int, const WorkloadProfile*> workloads_;
  std::map<std::string, int> tracks_;
  Clock::time_point origin_;
  Clock::duration end_{};
};

}  // namespace

std::string to_json(const Inspection& inspection) { return document(inspection); }
std::string to_json(const Timing& timing) { return document(timing); }
std::string to_json(const Profile& profile) { return document(profile); }
std::string to_json(const Comparison& comparison) { return document(comparison); }

std::string to_json(const std::vector<BackendInfo>& backends) {
  return runtime::guarded([&] { return dump(array(backends), 2) + '\n'; });
}

std::string to_trace(const Profile& profile) {
  return runtime::guarded([&] { return dump(Trace(profile).take(), -1) + '\n'; });
}

std::vector<std::pair<const char*, std::string_view>> explain::texts_of(const Metadata& metadata) {
  std::vector<std::pair<const char*, std::string_view>> texts{
      {"producer", metadata.producer},     {"producer_version", metadata.producer_version},
      {"domain", metadata.domain},         {"description", metadata.description},
      {"graph_name", metadata.graph_name}, {"graph_description", metadata.graph_description}};
  std::erase_if(texts, [](const auto& field) { return field.second.empty(); });
  return texts;
}

std::string explain::quoted(std::string_view text) { return dump(std::string(text), -1); }

std::string explain::bench_json(const Timing& timing, int64_t idle_memory_bytes) {
  Json figures = object(timing);
  figures["idle_memory_bytes"] = idle_memory_bytes;
  return dump(figures, 2) + '\n';
}

std::string explain::page_data(const Inspection& inspection, const Profile* profile,
                               std::string_view title) {
  Json model = object(inspection);
  // A scale for each channel of each weight would be most of the page.
  for (Json& node : model["nodes"]) {
    for (Json& input : node["inputs"]) {
      if (input.contains("quantization") && input["quantization"]["scales"].size() > 1) {
        input["quantization"] = Json::object({{"axis", input["quantization"]["axis"]}});
      }
    }
  }
  const Json data{{"title", std::string(title)},
                  {"version", std::string(version())},
                  {"model", std::move(model)},
                  {"profile", profile != nullptr ? object(*profile) : Json()}};
  return dump(data, -1, true);
}

}  // namespace dunnock
