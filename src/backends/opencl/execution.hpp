#pragma once

#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// One session's queue, memory and kernel objects for a schedule.
class Execution {
 public:
  /// The subgraph must outlive it.
  Execution(const Subgraph& subgraph, std::shared_ptr<const Schedule> schedule);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;
  ~Execution();

  /// Copies the inputs in, launches every dispatch, waits once, and copies the outputs out.
  void run(const Arguments& arguments);

  /// Launches every dispatch on whatever the memory holds, and gives each one's time.
  std::vector<std::chrono::nanoseconds> time_steps();

 private:
  class Mapping;

  [[nodiscard]] cl_command_queue queue() const { return (timed_ ? timed_queue_ : queue_).get(); }
  void begin(bool timed);
  /// Calls enqueue(event), and keeps the event if it will be looked at.
  template <typename Enqueue>
  void submit(size_t stage, std::string_view action, const Enqueue& enqueue);
  void bind(cl_kernel function, const Launch& launch) const;
  void upload(const Arguments& arguments);
  void launch_steps();
  void check_events() const;
  void download(const Arguments& arguments);
  void report(std::vector<TimedPart>& parts) const;

  const Subgraph& subgraph_;
  const Device& device_;
  std::shared_ptr<const Schedule> schedule_;
  Queue queue_;
  /// Timing slows some drivers down, so it has a queue of its own.
  Queue timed_queue_;
  std::array<Memory, kRegions> regions_;
  std::vector<Function> functions_;
  /// For a device with memory of its own, pinned host memory for the inputs and then the outputs.
  std::unique_ptr<Mapping> staging_;
  bool timed_ = false;
  /// Those of the latest run, by stage: the upload, each dispatch, and the download.
  std::vector<std::vector<Event>> events_;
};

/// The most parts that a run reports.
inline int timed_parts(const Subgraph& subgraph) {
  return static_cast<int>(subgraph.nodes.size()) + 2;
}

}  // namespace dunnock::opencl
