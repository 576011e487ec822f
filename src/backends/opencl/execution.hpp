#pragma once

#include "backends/opencl/regions.hpp"

namespace dunnock::opencl {

/// One session's queue, memory and kernel objects for a subgraph, whatever the shapes.
class Execution {
 public:
  explicit Execution(std::shared_ptr<const Subgraph> subgraph);

  /// Makes room for a schedule, which `latest` then is.
  void adopt(std::shared_ptr<const Schedule> schedule);
  [[nodiscard]] const Schedule* latest() const { return latest_.get(); }

  /// Copies the inputs in, launches every dispatch, waits once, and copies the outputs out. The
  /// schedule is one that has been adopted.
  void run(const std::shared_ptr<const Schedule>& schedule, const Arguments& arguments);

  /// Launches the latest schedule on whatever the memory holds, and gives each dispatch's time.
  std::vector<std::chrono::nanoseconds> time_dispatches();

 private:
  /// A kernel object, and the arguments that it has.
  struct BoundKernel {
    /// Which of its layer's launches it is.
    size_t place = 0;
    const Program* program = nullptr;
    Function function;
    std::vector<std::weak_ptr<Memory::element_type>> buffers;
    /// Those that have been set.
    std::vector<Numbers> numbers{};
  };

  BoundKernel& kernel_for(const Dispatch& dispatch, size_t place);
  /// Sets the arguments that differ, and steps `operand` past those that it has used.
  void bind(BoundKernel& kernel, const Launch& launch, const Place*& operand) const;
  void launch_all(const Schedule& schedule);
  void report(const Schedule& schedule, std::vector<TimedPart>& parts) const;

  std::shared_ptr<const Subgraph> subgraph_;
  Commands commands_;
  Regions regions_;
  /// By each layer's head. Those of other shapes are kept, as a decoder soon goes back to them.
  std::vector<std::vector<BoundKernel>> kernels_;
  std::shared_ptr<const Schedule> latest_;
};

/// The most parts that a run reports.
inline int timed_parts(const Subgraph& subgraph) {
  return static_cast<int>(subgraph.nodes.size()) + 2;
}

}  // namespace dunnock::opencl
