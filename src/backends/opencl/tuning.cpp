#include "backends/opencl/tuning.hpp"

#include <algorithm>

#include "backends/opencl/execution.hpp"

namespace dunnock::opencl {
namespace {

using std::chrono::nanoseconds;

constexpr std::string_view kTuningKind = "tuning";

/// Each dispatch's shortest time over several runs.
std::vector<nanoseconds> time_trial(const Subgraph& subgraph, const Specialization& shapes,
                                    uint8_t choice) {
  constexpr int kRuns = 8;
  Schedule written =
      write_schedule(subgraph, shapes, {choice}, largest_group_of(subgraph.engine->device));
  Execution execution(subgraph, std::make_shared<Schedule>(compile_schedule(
                                    std::move(written), subgraph, shapes, {choice})));
  std::vector<nanoseconds> best = execution.time_steps();
  for (int run = 1; run < kRuns; ++run) {
    const std::vector<nanoseconds> times = execution.time_steps();
    for (size_t dispatch = 0; dispatch < best.size(); ++dispatch)
      best[dispatch] = std::min(best[dispatch], times[dispatch]);
  }
  return best;
}

/// Each trial runs the whole subgraph with one preference, so that every layer finds the caches as
/// it would in use, and one program is built for all of them.
Choices search(const Subgraph& subgraph, const Specialization& shapes, size_t dispatches) {
  const Engine& engine = *subgraph.engine;
  // The trials' programs aren't worth keeping.
  Subgraph trial = subgraph;
  trial.caches_programs = false;
  const auto trials = static_cast<int>(preferences().size());
  Choices choices(dispatches);
  std::vector<nanoseconds> best(dispatches, nanoseconds::max());
  for (int choice = 0; choice < trials; ++choice) {
    if (engine.tuning_progress) engine.tuning_progress(choice, trials);
    std::vector<nanoseconds> times;
    try {
      times = time_trial(trial, shapes, choice);
    } catch (const Error& error) {
      // A small device may have too few registers for some tiles.
      if (choice == 0 || error.kind() != ErrorKind::Backend) throw;
    }
    for (size_t dispatch = 0; dispatch < times.size(); ++dispatch) {
      if (times[dispatch] >= best[dispatch]) continue;
      best[dispatch] = times[dispatch];
      choices[dispatch] = choice;
    }
  }
  if (engine.tuning_progress) engine.tuning_progress(trials, trials);
  return choices;
}

std::string key_of(const Device& device, const Schedule& untuned) {
  std::string key = device.identity() + untuned.source;
  for (const Dispatch& dispatch : untuned.dispatches)
    key += text("{} ", dispatch.functions.front());
  for (const Preference& preference : preferences()) {
    key += text("\n{} {} {} {}", preference.rows, preference.columns, preference.items_per_unit,
                preference.group_size);
  }
  return key;
}

}  // namespace

std::shared_ptr<const Schedule> make_schedule(const Subgraph& subgraph,
                                              const Specialization& shapes) {
  const Engine& engine = *subgraph.engine;
  const Choices untuned{0};
  const int64_t largest_group = largest_group_of(engine.device);
  Schedule schedule = write_schedule(subgraph, shapes, untuned, largest_group);

  const std::string key = key_of(engine.device, schedule);
  const std::string kept = engine.cache.find(kTuningKind, key).value_or("");
  Choices choices(kept.begin(), kept.end());
  if (choices.empty() || std::ranges::max(choices) >= preferences().size()) {
    choices = untuned;
    if (engine.tune && !schedule.dispatches.empty()) {
      choices = search(subgraph, shapes, schedule.dispatches.size());
      engine.cache.store(kTuningKind, key, std::string(choices.begin(), choices.end()));
    }
  }
  if (choices != untuned) schedule = write_schedule(subgraph, shapes, choices, largest_group);
  return std::make_shared<Schedule>(
      compile_schedule(std::move(schedule), subgraph, shapes, choices));
}

}  // namespace dunnock::opencl
