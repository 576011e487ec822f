// `bench` and `profile`.

#include <algorithm>
#include <map>

#include "commands/commands.hpp"
#include "dunnock/report.hpp"
#include "explain/json.hpp"
#include "explain/timing.hpp"
#include "inputs/inputs.hpp"
#include "io/console.hpp"
#include "io/files.hpp"
#include "platform/process.hpp"
#include "results/figures.hpp"

namespace dunnock::cli {
namespace {

using explain::Clock;
using explain::milliseconds;

/// A model and its inputs, and what only the one who loads it can measure.
struct Subject {
  explicit Subject(const CommandArguments& arguments)
      : options(load_options(arguments)),
        threads_ms(milliseconds(Clock::now() - start)),
        model(Model::load(arguments.model, options)),
        inputs(read_inputs(model.inputs(), arguments, Missing::MakeUp)) {}

  Clock::time_point start = Clock::now();
  Options options;
  double threads_ms;
  Model model;
  Inputs inputs;
};

std::string timing_table(const Timing& timing, const std::vector<LoadPhase>& phases = {}) {
  const auto time = [](const std::string& name, double value) {
    return ConsoleRow{name, fmt::format("{:.3f}", value), "ms"};
  };
  std::vector<ConsoleRow> rows{time("load", timing.load_ms)};
  for (const LoadPhase& phase : phases) {
    rows.push_back(time("  " + phase.name, milliseconds(phase.duration)));
  }
  const double mebibytes = static_cast<double>(timing.peak_memory_bytes) / (1 << 20);
  rows.insert(rows.end(), {time("first run", timing.first_run_ms),
                           time("fastest", timing.min_ms),
                           time("median", timing.median_ms),
                           time("99th percentile", timing.p99_ms),
                           {"peak memory", fmt::format("{:.1f}", mebibytes), "MiB"},
                           {"runs", std::to_string(timing.runs)},
                           {"threads", std::to_string(timing.threads)}});
  return table("<><", rows);
}

/// Such as "Convolution x3, Clamp x2, Add".
std::string operator_list(const std::vector<std::string>& operators) {
  std::vector<std::string> words;
  for (auto op = operators.begin(); op != operators.end(); ++op) {
    if (std::find(operators.begin(), op, *op) != op) continue;
    const auto count = std::count(op, operators.end(), *op);
    words.push_back(count == 1 ? *op : fmt::format("{} x{}", *op, count));
  }
  return join(words, ", ");
}

std::string workload_table(std::vector<WorkloadProfile> workloads, bool in_order) {
  if (!in_order) {
    std::stable_sort(workloads.begin(), workloads.end(), [](const auto& left, const auto& right) {
      return left.median_ms > right.median_ms;
    });
  }
  double total = 0;
  for (const WorkloadProfile& workload : workloads) total += workload.median_ms;
  std::vector<ConsoleRow> rows{{"id", "ms", "%", "GFLOP/s", "GB/s", "back end", "kernel",
                                "operators", "inputs", "outputs", "name"}};
  for (const WorkloadProfile& workload : workloads) {
    rows.push_back({std::to_string(workload.id), fmt::format("{:.4f}", workload.median_ms),
                    fmt::format("{:.1f}", total > 0 ? 100 * workload.median_ms / total : 0),
                    fmt::format("{:.1f}", workload.gflop_per_s),
                    fmt::format("{:.1f}", workload.gb_per_s), workload.backend, workload.kernel,
                    operator_list(workload.operators), tensor_list(workload.inputs),
                    tensor_list(workload.outputs), layer_names(workload.name)});
  }
  rows.push_back({"all", fmt::format("{:.4f}", total)});
  return table(">>>>><<<<<<", rows);
}

std::string fallback_table(const std::vector<WorkloadProfile>& workloads) {
  std::map<std::pair<std::string, std::string>, std::pair<int, double>> costs;
  for (const WorkloadProfile& workload : workloads) {
    if (workload.reason.empty()) continue;
    auto& [count, time] = costs[{workload.backend, workload.reason}];
    ++count;
    time += workload.median_ms;
  }
  if (costs.empty()) return "";
  std::vector<ConsoleRow> rows{{"fallbacks", "ms", "to", "because"}};
  for (const auto& [cause, cost] : costs) {
    rows.push_back({std::to_string(cost.first), fmt::format("{:.4f}", cost.second), cause.first,
                    cause.second});
  }
  return table(">><<", rows) + '\n';
}

}  // namespace

void bench_command(const CommandArguments& arguments) {
  const std::int64_t idle_memory_bytes = platform::resident_bytes();
  const Subject subject(arguments);
  Timing timing = benchmark(subject.model, subject.inputs.bindings, {arguments.seconds});
  timing.load_ms += subject.threads_ms;
  print(arguments.json ? explain::bench_json(timing, idle_memory_bytes) : timing_table(timing));
}

void profile_command(const CommandArguments& arguments) {
  const Subject subject(arguments);
  Profile found = profile(subject.model, subject.inputs.bindings, {arguments.seconds});
  found.timing.load_ms += subject.threads_ms;
  const Reports& reports = arguments.reports;
  if (!reports.trace.empty()) write_file(reports.trace, to_trace(found));
  if (!reports.html.empty()) {
    found.roofs = measure_roofs(subject.options);
    write_file(reports.html, to_html(inspect(subject.model), found, page_title(arguments)));
  }
  print(arguments.json
            ? to_json(found)
            : workload_table(found.workloads, arguments.in_order) + '\n' +
                  fallback_table(found.workloads) + timing_table(found.timing, found.load_phases));
}

}  // namespace dunnock::cli
