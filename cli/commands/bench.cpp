// `bench` and `profile`.

#include <algorithm>
#include <map>

#include "commands/commands.hpp"
#include "commands/loading.hpp"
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
        model(load_model(arguments, options)),
        inputs(read_inputs(model.inputs(), arguments, Missing::MakeUp)) {}

  Clock::time_point start = Clock::now();
  Options options;
  double threads_ms;
  Model model;
  Inputs inputs;
};

constexpr int kListedWorkloads = 20;

std::string timing_table(const Timing& timing, const Profile* profile = nullptr) {
  const auto time = [](const std::string& name, double value) {
    return ConsoleRow{name, fmt::format("{:.3f}", value), "ms"};
  };
  std::vector<ConsoleRow> rows{time("load", timing.load_ms)};
  for (const LoadPhase& phase :
       profile != nullptr ? profile->load_phases : std::vector<LoadPhase>()) {
    rows.push_back(time("  " + phase.name, milliseconds(phase.duration)));
  }
  rows.push_back(time("first run", timing.first_run_ms));
  if (profile != nullptr) rows.push_back(time("  planning", profile->first_planning_ms));
  const double mebibytes = static_cast<double>(timing.peak_memory_bytes) / (1 << 20);
  rows.insert(rows.end(), {time("fastest", timing.min_ms),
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

/// The time of a run's workloads and its planning.
double total_ms(const Profile& profile) {
  double total = profile.planning_ms;
  for (const WorkloadProfile& workload : profile.workloads) total += workload.median_ms;
  return total;
}

std::string time_cell(double ms) { return fmt::format("{:.4f}", ms); }

/// Such as a share in per cent, or a rate.
std::string ratio_cell(double part, double whole) {
  return fmt::format("{:.1f}", whole > 0 ? part / whole : 0);
}

std::string operator_table(const Profile& profile) {
  const double total = total_ms(profile);
  std::vector<ConsoleRow> rows{{"operator", "ms", "%", "GFLOP/s", "GB/s", "workloads", "back end"}};
  for (const OperatorProfile& each : profile.operators) {
    rows.push_back({each.op, time_cell(each.ms), ratio_cell(100 * each.ms, total),
                    ratio_cell(static_cast<double>(each.operations) / 1e6, each.ms),
                    ratio_cell(static_cast<double>(each.bytes) / 1e6, each.ms),
                    std::to_string(each.workloads), each.backend});
  }
  rows.push_back(
      {"planning", time_cell(profile.planning_ms), ratio_cell(100 * profile.planning_ms, total)});
  rows.push_back({"all", time_cell(total)});
  return table("<>>>>><", rows);
}

std::string workload_table(const Profile& profile, const CommandArguments& arguments) {
  std::vector<const WorkloadProfile*> listed;
  for (const WorkloadProfile& workload : profile.workloads) listed.push_back(&workload);
  std::ranges::stable_sort(listed, std::greater(), &WorkloadProfile::median_ms);
  const std::size_t all = listed.size();
  if (arguments.top || !arguments.in_order) {
    listed.resize(std::min<std::size_t>(all, arguments.top.value_or(kListedWorkloads)));
  }
  if (arguments.in_order) std::ranges::sort(listed);

  const double total = total_ms(profile);
  std::vector<ConsoleRow> rows{{"id", "ms", "%", "GFLOP/s", "GB/s", "back end", "kernel",
                                "operators", "inputs", "outputs", "name"}};
  for (const WorkloadProfile* workload : listed) {
    rows.push_back({std::to_string(workload->id), time_cell(workload->median_ms),
                    ratio_cell(100 * workload->median_ms, total),
                    fmt::format("{:.1f}", workload->gflop_per_s),
                    fmt::format("{:.1f}", workload->gb_per_s), workload->backend, workload->kernel,
                    operator_list(workload->operators), tensor_list(workload->inputs),
                    tensor_list(workload->outputs), layer_names(workload->name)});
  }
  std::string text = table(">>>>><<<<<<", rows);
  if (listed.size() == all) return text;
  return text + fmt::format("The slowest {} of {} workloads; --top N or --in-order lists more.\n",
                            listed.size(), all);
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
    rows.push_back({std::to_string(cost.first), time_cell(cost.second), cause.first, cause.second});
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
  print(arguments.json ? to_json(found)
                       : operator_table(found) + '\n' + workload_table(found, arguments) + '\n' +
                             fallback_table(found.workloads) + timing_table(found.timing, &found));
}

}  // namespace dunnock::cli
