#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "armnn/detail/run_times.hpp"
#include "layers/graph.hpp"

namespace armnn::detail {

/// What an IProfiler has recorded. Any thread may call any function.
class Timings {
 public:
  /// `backend` is where a layer that needs no work is said to be.
  Timings(const Graph& graph, std::string backend);

  void add(const dunnock::WorkloadEvent& event);
  /// A step that isn't the engine's, such as the copy of a caller's tensor.
  void add_step(const std::string& label, std::chrono::nanoseconds duration);
  void add_run(std::chrono::nanoseconds duration);

  /// The workloads, then each layer that has none of its own, then the steps.
  RunTimes all() const;

 private:
  struct Entry {
    std::string name;
    LayerType type;
    LayerGuid guid;
    bool has_workload = false;

    std::string label(std::string_view backend, std::string_view names) const;
  };

  std::string backend_;
  mutable std::mutex mutex_;
  std::vector<Entry> layers_;
  RunTimes times_;
  std::map<std::string, std::vector<std::chrono::nanoseconds>> steps_;
};

}  // namespace armnn::detail
