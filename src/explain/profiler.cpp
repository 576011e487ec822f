#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "core/internals.hpp"
#include "dunnock/profile.hpp"
#include "explain/timing.hpp"
#include "runtime/compiled_model.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace {

using explain::Clock;
using explain::milliseconds;
using explain::Samples;

constexpr size_t kTimesOfAWorkload = 1 << 11;
// The timeline is for looking at, so it needn't be long.
constexpr size_t kTimelineRuns = 8;
constexpr size_t kTimelineCalls = 50'000;

std::vector<TensorInfo> infos_of(std::span<const Input> tensors) {
  std::vector<TensorInfo> infos;
  for (const Input& input : tensors) infos.push_back({input.tensor.type(), input.tensor.shape()});
  return infos;
}

WorkloadProfile describe(const WorkloadEvent& event, const std::vector<NodeInfo>& nodes) {
  WorkloadProfile workload{event.id,
                           std::string(event.name),
                           std::string(event.backend),
                           std::string(event.kernel),
                           {event.nodes.begin(), event.nodes.end()}};
  for (const int index : event.nodes) {
    if (index < 0 || index >= std::ssize(nodes)) {
      fail(ErrorKind::InvalidArgument, "the profiler is given the events of another model");
    }
    workload.operators.push_back(nodes[index].op);
    if (workload.reason.empty()) workload.reason = nodes[index].reason;
  }
  if (!event.on_device || event.nodes.empty()) {
    workload.inputs = infos_of(event.inputs);
    workload.outputs = infos_of(event.outputs);
    return workload;
  }
  const auto declared = [](const std::vector<Port>& ports, std::vector<TensorInfo>& infos) {
    for (const Port& port : ports) infos.push_back({port.info.type, port.info.shape});
  };
  declared(nodes[event.nodes.front()].inputs, workload.inputs);
  declared(nodes[event.nodes.back()].outputs, workload.outputs);
  return workload;
}

/// For each node, in the order of Model::nodes(), whether it is the kind that rides on another.
void mark_riders(const ir::Graph& graph, std::vector<bool>& rides) {
  for (const ir::Node& node : graph.nodes) {
    rides.push_back(ops::is_elementwise(node.op) || ops::is_view(node.op));
    for (const ir::Graph& body : node.bodies) mark_riders(body, rides);
  }
}

/// As in OperatorProfile.
std::string main_operators(const WorkloadProfile& workload, const std::vector<bool>& rides) {
  if (workload.nodes.empty()) return workload.kernel;
  std::vector<std::string_view> named;
  std::string joined;
  for (size_t i = 0; i < workload.nodes.size(); ++i) {
    const std::string& op = workload.operators[i];
    if (rides[workload.nodes[i]] || std::ranges::find(named, op) != named.end()) continue;
    named.push_back(op);
    joined += (joined.empty() ? "" : " + ") + op;
  }
  return joined.empty() ? workload.operators.front() : joined;
}

std::vector<OperatorProfile> sum_by_operator(const std::vector<WorkloadProfile>& workloads,
                                             const Model& model) {
  std::vector<bool> rides;
  mark_riders(Internals::compiled(model)->module.graph, rides);
  std::vector<OperatorProfile> totals;
  for (const WorkloadProfile& workload : workloads) {
    const std::string op = main_operators(workload, rides);
    const auto found = std::ranges::find_if(totals, [&](const OperatorProfile& total) {
      return total.op == op && total.backend == workload.backend;
    });
    OperatorProfile& total =
        found != totals.end() ? *found : totals.emplace_back(OperatorProfile{op, workload.backend});
    ++total.workloads;
    total.operations += workload.operations;
    total.bytes += workload.bytes;
    total.ms += workload.median_ms;
  }
  for (auto next = totals.begin(); next != totals.end(); ++next) {
    std::iter_swap(next, std::ranges::max_element(next, totals.end(), {}, &OperatorProfile::ms));
  }
  return totals;
}

/// A workload's figures, summed over all the runs that it was in.
struct Tally {
  WorkloadProfile workload{};
  Samples times{kTimesOfAWorkload};
  double calls = 0;
  double operations = 0;
  double bytes = 0;
  int64_t latest_run = -1;

  void add(const WorkloadEvent& event) {
    if (event.run != latest_run) times.add(0);
    latest_run = event.run;
    times.lengthen_latest(milliseconds(event.duration));
    ++calls;
    operations += static_cast<double>(event.operations);
    bytes += static_cast<double>(event.bytes);
  }

  [[nodiscard]] WorkloadProfile per_run() const {
    const auto mean = [&](double sum) {
      return std::llround(sum / static_cast<double>(times.count()));
    };
    WorkloadProfile result = workload;
    result.calls = mean(calls);
    result.operations = mean(operations);
    result.bytes = mean(bytes);
    result.median_ms = times.quantile(0.5);
    if (result.median_ms > 0) {
      result.gflop_per_s = static_cast<double>(result.operations) / result.median_ms / 1e6;
      result.gb_per_s = static_cast<double>(result.bytes) / result.median_ms / 1e6;
    }
    return result;
  }
};

}  // namespace

class Profiler::Record {
 public:
  explicit Record(const Model& model) : model_(model), nodes_(model.nodes()) {}

  void add(const WorkloadEvent& event) {
    const std::scoped_lock lock(mutex_);
    if (!places_.contains(event.id)) {
      tallies_.push_back({describe(event, nodes_)});
      places_[event.id] = tallies_.size() - 1;
      memory_.insert(memory_.end(), event.memory.begin(), event.memory.end());
    }
    tallies_[places_[event.id]].add(event);

    if (latest_run_ != event.run) start_run(event);
    const Clock::time_point end = std::max(run_end_, event.start + event.duration);
    run_times_.lengthen_latest(milliseconds(end - std::exchange(run_end_, end)));
    planning_times_.lengthen_latest(milliseconds(event.planning - planning_));
    planning_ = event.planning;
    if (run_times_.count() == 1) {
      first_run_ms_ = run_times_.quantile(0);
      first_planning_ms_ = milliseconds(planning_);
    }
    if (timeline_.back().size() == kTimelineCalls) return;
    timeline_.back().push_back({event.id,
                                event.run,
                                event.start,
                                event.duration,
                                event.on_device,
                                {event.threads.begin(), event.threads.end()}});
  }

  Profile profile() {
    const std::scoped_lock lock(mutex_);
    Profile profile{explain::timing_of(model_, run_times_), model_.load_phases()};
    profile.timing.first_run_ms = first_run_ms_;
    for (const Tally& tally : tallies_) profile.workloads.push_back(tally.per_run());
    for (const std::vector<WorkloadCall>& run : timeline_) {
      profile.timeline.insert(profile.timeline.end(), run.begin(), run.end());
    }
    profile.memory = memory_;
    profile.operators = sum_by_operator(profile.workloads, model_);
    profile.planning_ms = planning_times_.quantile(0.5);
    profile.first_planning_ms = first_planning_ms_;
    return profile;
  }

 private:
  void start_run(const WorkloadEvent& first) {
    while (!timeline_.empty() && (timeline_.size() == kTimelineRuns ||
                                  timeline_.size() * timeline_.back().size() >= kTimelineCalls)) {
      timeline_.pop_front();
    }
    timeline_.emplace_back().reserve(tallies_.size());
    planning_times_.add(0);
    planning_ = {};
    run_times_.add(0);
    run_end_ = first.start;
    latest_run_ = first.run;
  }

  std::mutex mutex_;
  Model model_;
  std::vector<NodeInfo> nodes_;
  std::vector<Tally> tallies_;
  std::unordered_map<int, size_t> places_;
  std::vector<MemoryBlock> memory_;
  std::deque<std::vector<WorkloadCall>> timeline_;
  Samples run_times_;
  double first_run_ms_ = 0;
  Samples planning_times_{kTimesOfAWorkload};
  double first_planning_ms_ = 0;
  /// Of the latest run.
  std::chrono::nanoseconds planning_{};
  Clock::time_point run_end_;
  /// It is set last, so that a run's start is tried again after memory has run out.
  std::optional<int64_t> latest_run_;
};

Profiler::Profiler(const Model& model)
    : record_(runtime::guarded([&] { return std::make_shared<Record>(model); })) {}

void Profiler::operator()(const WorkloadEvent& event) const { record_->add(event); }

Profile Profiler::profile() const {
  return runtime::guarded([&] { return record_->profile(); });
}

}  // namespace dunnock
