#include "running/timings.hpp"

#include <numeric>

#include "layers/import.hpp"

namespace armnn {
namespace detail {

Timings::Timings(const Graph& graph, std::string backend) : backend_(std::move(backend)) {
  if (graph.parsed) return;
  const std::vector<std::string> names = distinct_names(graph);
  for (const Layer* layer : graph.in_order()) {
    if (layer->inputs.empty() || layer->outputs.empty()) continue;
    layers_.push_back({names[layer->position], layer->type, layer->guid});
  }
}

std::string Timings::Entry::label(std::string_view backend, std::string_view names) const {
  return (backend_name(backend) + GetLayerTypeAsCString(type) + "Workload_").append(names);
}

void Timings::add(const dunnock::WorkloadEvent& event) {
  const std::lock_guard lock(mutex_);
  const bool is_new = !times_.workloads.contains(event.id);
  times_.add(event);
  if (!is_new) return;
  // A workload that covers several layers counts as the first one's.
  const std::string names = " + " + std::string(event.name) + " + ";
  for (Entry& layer : layers_) {
    if (names.find(" + " + layer.name + " + ") == std::string::npos) continue;
    layer.has_workload = true;
    times_.workloads[event.id].label = layer.label(event.backend, event.name);
    times_.workloads[event.id].guid = std::to_string(layer.guid);
    return;
  }
}

void Timings::add_step(const std::string& label, std::chrono::nanoseconds duration) {
  const std::lock_guard lock(mutex_);
  steps_[label].push_back(duration);
}

void Timings::add_run(std::chrono::nanoseconds duration) {
  const std::lock_guard lock(mutex_);
  times_.runs.durations.push_back(duration);
}

RunTimes Timings::all() const {
  const std::lock_guard lock(mutex_);
  RunTimes times = times_;
  if (times.runs.durations.empty()) return times;
  int id = times.workloads.empty() ? 0 : times.workloads.rbegin()->first;
  const std::vector<std::chrono::nanoseconds> zeros(times.runs.durations.size());
  for (const Entry& layer : layers_) {
    if (layer.has_workload) continue;
    times.workloads[++id] = {layer.label(backend_, layer.name), zeros, std::to_string(layer.guid)};
  }
  for (const auto& [label, durations] : steps_) times.workloads[++id] = {label, durations};
  return times;
}

}  // namespace detail

IProfiler::IProfiler(std::unique_ptr<detail::Timings> timings) : timings_(std::move(timings)) {}
IProfiler::~IProfiler() = default;

void IProfiler::Print(std::ostream& stream) const { stream << detail::to_json(timings_->all()); }

void IProfiler::AnalyzeEventsAndWriteResults(std::ostream& stream) const {
  const auto write = [&](const detail::RunTimes::Series& series) {
    const auto& all = series.durations;
    if (all.empty()) return;
    const auto total = std::accumulate(all.begin(), all.end(), std::chrono::nanoseconds());
    stream << all.size() << '\t' << detail::microseconds(total / std::ssize(all)) << '\t'
           << detail::microseconds(total) << '\t' << series.label << '\n';
  };
  const detail::RunTimes times = timings_->all();
  stream << "Count\tMean (us)\tTotal (us)\tName\n";
  write(times.runs);
  for (const auto& [id, series] : times.workloads) write(series);
}

}  // namespace armnn
