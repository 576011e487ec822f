#include "armnn/Threadpool.hpp"

#include <array>
#include <deque>
#include <map>

namespace armnn::experimental {

struct Threadpool::State {
  struct Job {
    std::shared_ptr<const Handles> handles;
    InputTensors inputs;
    OutputTensors outputs;
    IAsyncExecutionCallbackPtr done;
  };

  /// The highest priority that has a job, unless it has had EXPIRE_RATE turns and a lower one
  /// waits.
  Job take() {
    for (std::size_t level = queues.size() - 1;; --level) {
      std::deque<Job>& queue = queues[level];
      if (queue.empty()) continue;
      const bool lower_waits =
          std::any_of(queues.begin(), queues.begin() + level,
                      [](const std::deque<Job>& lower) { return !lower.empty(); });
      turns[level] = lower_waits ? (turns[level] + 1) % (EXPIRE_RATE + 1) : 0;
      if (lower_waits && turns[level] == 0) continue;
      Job job = std::move(queue.front());
      queue.pop_front();
      --queued;
      return job;
    }
  }

  void work(std::size_t thread) {
    while (true) {
      std::unique_lock lock(mutex);
      changed.wait(lock, [&] { return is_ending || queued > 0; });
      if (queued == 0) return;
      const Job job = take();
      lock.unlock();
      const HighResolutionClock start = std::chrono::high_resolution_clock::now();
      Status status = Status::Failure;
      try {
        status = runtime->Execute(*(*job.handles)[thread], job.inputs, job.outputs);
      } catch (const std::exception& error) {
        ARMNN_LOG(error) << error.what();
      }
      if (job.done) job.done->Notify(status, {start, std::chrono::high_resolution_clock::now()});
    }
  }

  IRuntime* runtime = nullptr;
  std::size_t size = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::map<NetworkId, std::shared_ptr<const Handles>> networks;
  /// By priority, from the lowest.
  std::array<std::deque<Job>, 3> queues;
  std::array<unsigned int, 3> turns{};
  std::size_t queued = 0;
  bool is_ending = false;
  std::vector<std::thread> threads;
};

Threadpool::Threadpool(std::size_t threads, IRuntime* runtime, const Handles& handles)
    : state_(std::make_unique<State>()) {
  if (runtime == nullptr) throw RuntimeException("a Threadpool needs a runtime");
  state_->runtime = runtime;
  state_->size = threads;
  LoadMemHandles(handles);
  try {
    for (std::size_t thread = 0; thread < threads; ++thread) {
      state_->threads.emplace_back(&State::work, state_.get(), thread);
    }
  } catch (...) {
    TerminateThreadPool();
    throw;
  }
}

Threadpool::~Threadpool() { TerminateThreadPool(); }

void Threadpool::LoadMemHandles(const Handles& handles) {
  const auto suits = [&](const std::shared_ptr<IWorkingMemHandle>& handle) {
    return handle && handle->GetNetworkId() == handles[0]->GetNetworkId();
  };
  if (handles.empty() || handles.size() != state_->size || !std::ranges::all_of(handles, suits)) {
    throw RuntimeException("a Threadpool needs a handle of one network for each of its " +
                           std::to_string(state_->size) + " threads");
  }
  const std::lock_guard lock(state_->mutex);
  state_->networks[handles[0]->GetNetworkId()] = std::make_shared<const Handles>(handles);
}

void Threadpool::UnloadMemHandles(NetworkId id) {
  const std::lock_guard lock(state_->mutex);
  if (state_->networks.erase(id) > 0) return;
  throw RuntimeException("the Threadpool has no handles for network " + std::to_string(id));
}

void Threadpool::Schedule(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                          QosExecPriority priority, IAsyncExecutionCallbackPtr done) {
  const std::lock_guard lock(state_->mutex);
  if (state_->is_ending) throw RuntimeException("the Threadpool has been terminated");
  if (!state_->networks.contains(id)) {
    throw RuntimeException("the Threadpool has no handles for network " + std::to_string(id));
  }
  state_->queues.at(static_cast<std::size_t>(priority))
      .push_back({state_->networks[id], inputs, outputs, std::move(done)});
  ++state_->queued;
  state_->changed.notify_one();
}

void Threadpool::TerminateThreadPool() noexcept {
  std::unique_lock lock(state_->mutex);
  state_->is_ending = true;
  std::vector<std::thread> threads = std::move(state_->threads);
  lock.unlock();
  state_->changed.notify_all();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace armnn::experimental
