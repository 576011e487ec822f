#include "explain/timing.hpp"

#include <algorithm>
#include <cmath>

#include "core/internals.hpp"
#include "platform/process.hpp"
#include "runtime/session_state.hpp"

namespace dunnock {
namespace {

using explain::Clock;
using explain::milliseconds;
using explain::Samples;

/// Calls `step` for this long, and at least once.
void repeat_for(double seconds, const std::function<void()>& step) {
  const Clock::time_point start = Clock::now();
  do {
    step();
  } while (milliseconds(Clock::now() - start) < 1000 * seconds);
}

/// A session that has warmed up, and can run again on the same inputs.
class Runner {
 public:
  Runner(const Model& model, std::span<const Input> inputs, const TimingOptions& options)
      : model_(model), inputs_(inputs), options_(options), session_(model.session()) {
    if (!(options.seconds >= 0) || std::isinf(options.seconds)) {
      fail(ErrorKind::InvalidArgument, "the time to measure for must be 0 or more seconds, not {}",
           options.seconds);
    }
    runtime::require_no_chosen_outputs(options.run, "a timing");
    const Clock::time_point start = Clock::now();
    session_ms_ = milliseconds(start - created_);
    outputs_ = session_.run(inputs_, options_.run);
    first_run_ms_ = milliseconds(Clock::now() - start);
    first_planning_ms_ = milliseconds(Internals::state(session_).planning());
    for (const NamedTensor& output : outputs_) bindings_.emplace_back(output.tensor);
    repeat_for(std::min(options.seconds / 10, 0.2), [&] { run(); });
  }

  void time_run() {
    const Clock::time_point start = Clock::now();
    run();
    times_.add(milliseconds(Clock::now() - start));
  }

  void record_run(const Profiler& profiler) {
    session_.observe(profiler);
    run();
    session_.observe({});
  }

  [[nodiscard]] Timing timing() const {
    Timing timing = explain::timing_of(model_, times_);
    timing.load_ms += session_ms_;
    timing.first_run_ms = first_run_ms_;
    return timing;
  }

  [[nodiscard]] double first_planning_ms() const { return first_planning_ms_; }

 private:
  /// Fills the first run's outputs, as an application would, unless their sizes vary.
  void run() {
    if (!sizes_vary_) {
      try {
        return session_.run_into(inputs_, bindings_, options_.run);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::InvalidInput) throw;
        sizes_vary_ = true;  // If the cause is another, the plain run reports it.
      }
    }
    session_.run(inputs_, options_.run);
  }

  Clock::time_point created_ = Clock::now();
  const Model& model_;
  std::span<const Input> inputs_;
  const TimingOptions& options_;
  Session session_;
  double session_ms_ = 0;
  double first_run_ms_ = 0;
  double first_planning_ms_ = 0;
  Tensors outputs_;
  std::vector<Output> bindings_;
  bool sizes_vary_ = false;
  Samples times_;
};

}  // namespace

void Samples::add(double time) {
  if (times_.size() < kept_) times_.push_back(0);
  times_[count_++ % kept_] = static_cast<float>(time);
}

double Samples::quantile(double share) const {
  if (times_.empty()) return 0;
  std::vector<float> times = times_;
  const double rank = std::max(1.0, std::ceil(share * static_cast<double>(times.size())));
  const auto found = times.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::nth_element(times.begin(), found, times.end());
  return *found;
}

Timing explain::timing_of(const Model& model, const Samples& runs) {
  Clock::duration load{};
  for (const LoadPhase& phase : model.load_phases()) load += phase.duration;
  return {.threads = model.context().threads(),
          .load_ms = milliseconds(load),
          .min_ms = runs.quantile(0),
          .median_ms = runs.quantile(0.5),
          .p99_ms = runs.quantile(0.99),
          .runs = runs.count(),
          .peak_memory_bytes = platform::peak_resident_bytes()};
}

Timing benchmark(const Model& model, std::span<const Input> inputs, const TimingOptions& options) {
  return runtime::guarded([&] {
    Runner runner(model, inputs, options);
    repeat_for(options.seconds, [&] { runner.time_run(); });
    return runner.timing();
  });
}

Profile profile(const Model& model, std::span<const Input> inputs, const TimingOptions& options) {
  return runtime::guarded([&] {
    Runner runner(model, inputs, options);
    const Profiler profiler(model);
    // They take turns, so that both meet the same clock speeds and the same other load.
    repeat_for(options.seconds, [&] {
      runner.time_run();
      runner.record_run(profiler);
    });
    Profile profile = profiler.profile();
    profile.timing = runner.timing();
    profile.first_planning_ms = runner.first_planning_ms();
    return profile;
  });
}

}  // namespace dunnock
