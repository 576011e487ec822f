#include "backends/opencl/tuning.hpp"

#include <algorithm>

#include "backends/opencl/execution.hpp"

namespace dunnock::opencl {
namespace {

using std::chrono::nanoseconds;

constexpr std::string_view kTuningKind = "tuning";

/// The same shapes with nothing in place, as a trial has no session.
class DenseShapes final : public Specialization {
 public:
  explicit DenseShapes(const Specialization& shapes) : shapes_(shapes) {}

  [[nodiscard]] const TensorInfo& info(Value value) const override { return shapes_.info(value); }
  [[nodiscard]] const TensorView* values(Value value) const override {
    return shapes_.values(value);
  }
  [[nodiscard]] int threads() const override { return 1; }

 private:
  const Specialization& shapes_;
};

/// Each trial runs the whole subgraph with one choice, so that every layer finds the caches as it
/// would in use.
Choices search(const std::shared_ptr<const Subgraph>& subgraph, const Specialization& shapes) {
  constexpr int kRuns = 8;
  const Engine& engine = *subgraph->engine;
  const int trials = count_choices(engine.device);
  Execution execution(subgraph);
  Choices choices(subgraph->nodes.size());
  std::vector<nanoseconds> best(choices.size(), nanoseconds::max());
  const Schedule none;
  for (uint8_t choice = 0; choice < trials; ++choice) {
    if (engine.tuning_progress) engine.tuning_progress(choice, trials);
    try {
      execution.adopt(std::make_shared<Schedule>(
          write_schedule(*subgraph, DenseShapes(shapes), {choice}, &none)));
      for (int run = 0; run < kRuns; ++run) {
        const std::vector<nanoseconds> times = execution.time_dispatches();
        for (size_t index = 0; index < times.size(); ++index) {
          const size_t head = place_of_node(*subgraph, execution.latest()->dispatches[index]->head);
          // Another kernel to load has to be clearly faster than the default.
          const nanoseconds time = choice == 0 ? times[index] * 97 / 100 : times[index];
          if (time < best[head]) std::tie(best[head], choices[head]) = std::pair(time, choice);
        }
      }
    } catch (const Error& error) {
      // A small device may have too few registers for some tiles.
      if (choice == 0 || error.kind() != ErrorKind::Backend) throw;
    }
  }
  if (engine.tuning_progress) engine.tuning_progress(trials, trials);
  return choices;
}

std::string key_of(const Subgraph& subgraph, const Specialization& shapes) {
  const Engine& engine = *subgraph.engine;
  std::string key = text("{}{} {} {} {:x}", engine.device.identity(), engine.device.profile().name,
                         count_choices(engine.device), engine.fp16, subgraph.digest);
  for (const Value input : subgraph.inputs) key += to_string(shapes.info(input).shape);
  return key;
}

Choices choices_for(const std::shared_ptr<const Subgraph>& subgraph, const Specialization& shapes) {
  const Engine& engine = *subgraph->engine;
  if (const auto forced = engine.device.forced_choice()) return {static_cast<uint8_t>(*forced)};
  const std::string key = key_of(*subgraph, shapes);
  const std::string kept = engine.cache.find(kTuningKind, key).value_or("");
  if (!kept.empty()) return {kept.begin(), kept.end()};
  if (!engine.tune) return {0};
  Choices choices = search(subgraph, shapes);
  engine.cache.store(kTuningKind, key, std::string(choices.begin(), choices.end()));
  return choices;
}

}  // namespace

std::shared_ptr<const Schedule> make_schedule(const std::shared_ptr<const Subgraph>& subgraph,
                                              const Specialization& shapes,
                                              const Schedule* earlier) {
  return std::make_shared<Schedule>(
      write_schedule(*subgraph, shapes, choices_for(subgraph, shapes), earlier));
}

}  // namespace dunnock::opencl
