#include "measure.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <unordered_map>

#include "dunnock/dunnock.hpp"
#include "files.hpp"
#include "inputs.hpp"

namespace dunnock::cli {
namespace {

using Clock = std::chrono::steady_clock;

double milliseconds(Clock::duration duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

/// The latest times of something. They are bounded, so as not to weigh on the peak memory.
class Samples {
 public:
  void add(double time) {
    if (times_.size() < kKept) times_.push_back(0);
    times_[count_++ % kKept] = static_cast<float>(time);
  }

  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(count_); }

  /// The least time that `share` of them don't exceed. There must be one.
  [[nodiscard]] double quantile(double share) const {
    std::vector<float> times = times_;
    const double rank = std::max(1.0, std::ceil(share * static_cast<double>(times.size())));
    const auto found = times.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
    std::nth_element(times.begin(), found, times.end());
    return *found;
  }

 private:
  static constexpr std::size_t kKept = 1 << 15;
  std::vector<float> times_;
  std::size_t count_ = 0;
};

/// Calls `step` for this long, and at least once.
template <typename Step>
void repeat_for(double seconds, const Step& step) {
  const Clock::time_point start = Clock::now();
  do {
    step();
  } while (milliseconds(Clock::now() - start) < 1000 * seconds);
}

/// One of the kernel's figures for this process. getrusage would count the parent's memory too.
std::int64_t memory_bytes(std::string_view field) {
  const std::string status = read_file("/proc/self/status");
  const std::size_t start = status.find(field);
  return start == std::string::npos ? 0 : 1024 * std::stoll(status.substr(start + field.size()));
}

/// A loaded model that has run once, and can run again on the same inputs.
class Runner {
 public:
  explicit Runner(const Arguments& arguments)
      : Runner{arguments, memory_bytes("VmRSS:"), Clock::now()} {}

  /// Fills the first run's outputs, as an application would, unless their sizes vary.
  void run() {
    if (sizes_vary_) {
      session_.run(inputs_.bindings);
      return;
    }
    try {
      session_.run_into(inputs_.bindings, bindings_);
    } catch (const Error&) {
      sizes_vary_ = true;  // If the cause is another, the plain run reports it.
      run();
    }
  }

  Timing time(double seconds) {
    repeat_for(std::min(seconds / 10, 0.2), [&] { run(); });
    Samples samples;
    repeat_for(seconds, [&] {
      const Clock::time_point start = Clock::now();
      run();
      samples.add(milliseconds(Clock::now() - start));
    });
    return {.threads = model_.context().threads(),
            .load_ms = load_ms_,
            .first_run_ms = first_run_ms_,
            .min_ms = samples.quantile(0),
            .median_ms = samples.quantile(0.5),
            .p99_ms = samples.quantile(0.99),
            .runs = samples.count(),
            .idle_memory_bytes = idle_memory_bytes_,
            .peak_memory_bytes = memory_bytes("VmHWM:")};
  }

  Session& session() { return session_; }

 private:
  Runner(const Arguments& arguments, std::int64_t idle_memory_bytes, Clock::time_point start)
      : idle_memory_bytes_(idle_memory_bytes),
        model_(Model::load(arguments.model, load_options(arguments))),
        session_(model_.session()),
        load_ms_(milliseconds(Clock::now() - start)),
        inputs_(read_inputs(model_.inputs(), arguments, Missing::MakeUp)) {
    start = Clock::now();
    outputs_ = session_.run(inputs_.bindings);
    first_run_ms_ = milliseconds(Clock::now() - start);
    for (const NamedTensor& output : outputs_) bindings_.emplace_back(output.tensor);
  }

  std::int64_t idle_memory_bytes_;
  Model model_;
  Session session_;
  double load_ms_;
  Inputs inputs_;
  double first_run_ms_ = 0;
  Tensors outputs_;
  std::vector<Output> bindings_;
  bool sizes_vary_ = false;
};

std::vector<std::string> describe(std::span<const Input> tensors) {
  std::vector<std::string> words(tensors.size());
  std::transform(tensors.begin(), tensors.end(), words.begin(), [](const Input& input) {
    return to_string(TensorInfo{input.tensor.type(), input.tensor.shape()});
  });
  return words;
}

/// Gathers the events of many runs, by workload.
class Recorder {
 public:
  void record(const WorkloadEvent& event) {
    const auto [place, added] = places_.try_emplace(event.id, records_.size());
    if (added) {
      records_.push_back({{.id = event.id,
                           .name = std::string(event.name),
                           .backend = std::string(event.backend),
                           .kernel = std::string(event.kernel),
                           .inputs = describe(event.inputs),
                           .outputs = describe(event.outputs)}});
    }
    Record& record = records_[place->second];
    record.this_run += event.duration;
    record.ran = true;
    if (record.samples.count() > 0) return;
    ++record.workload.calls;
    record.workload.operations += event.operations;
    record.workload.bytes += event.bytes;
  }

  void end_run() {
    for (Record& record : records_) {
      if (record.ran) record.samples.add(milliseconds(record.this_run));
      record.this_run = {};
      record.ran = false;
    }
  }

  [[nodiscard]] std::vector<WorkloadTiming> workloads() const {
    std::vector<WorkloadTiming> result;
    result.reserve(records_.size());
    for (const Record& record : records_) {
      result.push_back(record.workload);
      result.back().median_ms = record.samples.quantile(0.5);
    }
    return result;
  }

 private:
  struct Record {
    WorkloadTiming workload{};
    Samples samples{};
    Clock::duration this_run{};
    bool ran = false;
  };

  std::vector<Record> records_;
  std::unordered_map<int, std::size_t> places_;
};

}  // namespace

Timing measure_model(const Arguments& arguments) {
  return Runner(arguments).time(arguments.seconds);
}

Profile measure_workloads(const Arguments& arguments) {
  Recorder recorder;
  Runner runner(arguments);
  const Timing timing = runner.time(arguments.seconds / 4);
  runner.session().observe([&](const WorkloadEvent& event) { recorder.record(event); });
  repeat_for(arguments.seconds * 3 / 4, [&] {
    runner.run();
    recorder.end_run();
  });
  return {timing, recorder.workloads()};
}

}  // namespace dunnock::cli
