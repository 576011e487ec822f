#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "arguments.hpp"

namespace dunnock::cli {

/// What `bench` and `profile` measure of the whole model. Times are in milliseconds.
struct Timing {
  int threads = 0;
  /// Starting the threads, reading and preparing the model, and making a session.
  double load_ms = 0;
  double first_run_ms = 0;
  double min_ms = 0;
  double median_ms = 0;
  double p99_ms = 0;
  std::int64_t runs = 0;
  /// What the process had resident just before the load.
  std::int64_t idle_memory_bytes = 0;
  /// The most that the whole process has had resident.
  std::int64_t peak_memory_bytes = 0;
};

/// One workload's part in a run. In a loop, the time, arithmetic and bytes are those of all trips.
struct WorkloadTiming {
  int id = 0;
  std::string name{};
  std::string backend{};
  std::string kernel{};
  /// Such as "int8[1, 7, 7, 320]".
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::int64_t calls = 0;
  std::int64_t operations = 0;
  std::int64_t bytes = 0;
  double median_ms = 0;

  /// Thousands of millions of `amount` a second.
  [[nodiscard]] double rate(std::int64_t amount) const {
    return median_ms > 0 ? static_cast<double>(amount) / median_ms / 1e6 : 0;
  }
};

struct Profile {
  /// Of runs that weren't observed.
  Timing timing{};
  /// In the order that they run.
  std::vector<WorkloadTiming> workloads{};
};

Timing measure_model(const Arguments& arguments);
Profile measure_workloads(const Arguments& arguments);

}  // namespace dunnock::cli
