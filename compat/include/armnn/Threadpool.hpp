#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <queue>
#include <thread>
#include <unordered_map>
#include <vector>

#include "armnn/IRuntime.hpp"

namespace armnn {
namespace experimental {

/// Threads that take runs from a queue. Misuse throws RuntimeException.
class Threadpool {
 public:
  using Handles = std::vector<std::shared_ptr<IWorkingMemHandle>>;

  Threadpool(std::size_t threads, IRuntime* runtime, const Handles& handles);
  ~Threadpool();

  /// Adds a network, by a handle for each thread.
  void LoadMemHandles(const Handles& handles);
  /// The runs that are queued for it still go ahead.
  void UnloadMemHandles(NetworkId id);

  /// The tensors' memory must last until `done` is told. A run that throws is a Status::Failure.
  void Schedule(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                QosExecPriority priority, IAsyncExecutionCallbackPtr done);
  /// Finishes the queued runs, and ends the threads.
  void TerminateThreadPool() noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace experimental
}  // namespace armnn
