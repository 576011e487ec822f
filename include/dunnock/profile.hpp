#pragma once

// Where a model's time goes. Later releases may add fields at the end of each struct.

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dunnock/model.hpp"

namespace dunnock {

/// Figures for whole runs.
struct Timing {
  int threads = 0;
  /// Reading and preparing the model, and making a session.
  double load_ms = 0;
  double first_run_ms = 0;
  double min_ms = 0;
  double median_ms = 0;
  double p99_ms = 0;
  std::int64_t runs = 0;
  /// The most that the whole process has had resident.
  std::int64_t peak_memory_bytes = 0;
};

/// One workload's part in a run. In a loop, the time, arithmetic and bytes are those of all trips.
struct WorkloadProfile {
  /// These are as in WorkloadEvent.
  int id = 0;
  std::string name{};
  std::string backend{};
  std::string kernel{};
  std::vector<int> nodes{};
  /// The operator of each of those nodes.
  std::vector<std::string> operators{};
  /// Why it isn't on the first choice of back end.
  std::string reason{};
  /// Types and shapes, without quantisation.
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  std::int64_t calls = 0;
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  double median_ms = 0;
  /// `operations` and `bytes` in that time, in thousands of millions a second.
  double gflop_per_s = 0;
  double gb_per_s = 0;
};

/// The sums over one back end's workloads of one operator. Elementwise operators count with what
/// they are fused to.
struct OperatorProfile {
  /// Several that run as one are joined by " + ". A transfer is named after its kernel.
  std::string op{};
  std::string backend{};
  int workloads = 0;
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  double ms = 0;
};

/// One call of one workload. The fields are as in WorkloadEvent.
struct WorkloadCall {
  int id = 0;
  std::int64_t run = 0;
  std::chrono::steady_clock::time_point start{};
  std::chrono::nanoseconds duration{};
  bool on_device = false;
  std::vector<ThreadSpan> threads{};
};

/// A rate that a back end reaches on work that suits it. One of the two rates is 0.
struct Roof {
  std::string backend{};
  /// Such as "float32" or "memory".
  std::string name{};
  double gflop_per_s = 0;
  double gb_per_s = 0;
};

struct Profile {
  Timing timing{};
  std::vector<LoadPhase> load_phases{};
  /// In the order that they first ran.
  std::vector<WorkloadProfile> workloads{};
  /// The latest few runs.
  std::vector<WorkloadCall> timeline{};
  /// The working memory of the first run that was recorded.
  std::vector<MemoryBlock> memory{};
  /// For the caller to set, from measure_roofs.
  std::vector<Roof> roofs{};
  /// The slowest first.
  std::vector<OperatorProfile> operators{};
  /// Inferring shapes, choosing kernels and laying out memory, which a run does for new shapes: the
  /// median, and the first run's.
  double planning_ms = 0;
  double first_planning_ms = 0;
};

struct TimingOptions {
  /// How long to measure for, after warming up. There is always one run.
  double seconds = 2;
  /// For each run, so that the whole can be stopped.
  RunOptions run{};
};

/// Times runs of a new session, each from inputs in host memory to outputs there.
DUNNOCK_API Timing benchmark(const Model& model, std::span<const Input> inputs,
                             const TimingOptions& options = {});

/// Times each workload too. Its `timing` is of plain runs, which take turns with the recorded ones.
DUNNOCK_API Profile profile(const Model& model, std::span<const Input> inputs,
                            const TimingOptions& options = {});

/// Records the runs of one of your own sessions, in bounded memory. Copies share the record, and
/// any thread may read it.
///
///     Profiler profiler(model);
///     session.observe(profiler);
///     ...
///     Profile result = profiler.profile();
class DUNNOCK_API Profiler {
 public:
  explicit Profiler(const Model& model);

  void operator()(const WorkloadEvent& event) const;

  /// Of the runs so far. A run's time is from its first workload's start to its last one's end.
  [[nodiscard]] Profile profile() const;

 private:
  class Record;
  std::shared_ptr<Record> record_;
};

/// Times large products and sums on the first of these back ends that is available, in about a
/// second.
DUNNOCK_API std::vector<Roof> measure_roofs(const Options& options = {});

}  // namespace dunnock
