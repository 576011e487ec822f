#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "json.hpp"
#include "measure.hpp"

namespace dunnock::cli {
namespace {

std::string timing_table(const Timing& timing) {
  const auto time = [](const char* name, double value) {
    return Row{name, fmt::format("{:.3f}", value), "ms"};
  };
  const double mebibytes = static_cast<double>(timing.peak_memory_bytes) / (1 << 20);
  return table("<><", {time("load", timing.load_ms),
                       time("first run", timing.first_run_ms),
                       time("fastest", timing.min_ms),
                       time("median", timing.median_ms),
                       time("99th percentile", timing.p99_ms),
                       {"peak memory", fmt::format("{:.1f}", mebibytes), "MiB"},
                       {"runs", std::to_string(timing.runs)},
                       {"threads", std::to_string(timing.threads)}});
}

std::string workload_table(std::vector<WorkloadTiming> workloads, bool in_order) {
  if (!in_order) {
    std::stable_sort(workloads.begin(), workloads.end(), [](const auto& left, const auto& right) {
      return left.median_ms > right.median_ms;
    });
  }
  double total = 0;
  for (const WorkloadTiming& workload : workloads) total += workload.median_ms;
  std::vector<Row> rows{
      {"id", "ms", "%", "GFLOP/s", "GB/s", "back end", "kernel", "inputs", "outputs", "name"}};
  for (const WorkloadTiming& workload : workloads) {
    rows.push_back({std::to_string(workload.id), fmt::format("{:.4f}", workload.median_ms),
                    fmt::format("{:.1f}", total > 0 ? 100 * workload.median_ms / total : 0),
                    fmt::format("{:.1f}", workload.rate(workload.operations)),
                    fmt::format("{:.1f}", workload.rate(workload.bytes)), workload.backend,
                    workload.kernel, join(workload.inputs, " "), join(workload.outputs, " "),
                    shortened(workload.name)});
  }
  rows.push_back({"all", fmt::format("{:.4f}", total)});
  return table(">>>>><<<<<", rows);
}

}  // namespace

void bench_command(const Arguments& arguments) {
  const Timing timing = measure_model(arguments);
  print(arguments.json ? timing_json(timing) : timing_table(timing));
}

void profile_command(const Arguments& arguments) {
  const Profile profile = measure_workloads(arguments);
  print(arguments.json ? profile_json(profile)
                       : workload_table(profile.workloads, arguments.in_order) + '\n' +
                             timing_table(profile.timing));
}

}  // namespace dunnock::cli
