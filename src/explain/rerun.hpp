#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "explain/recording.hpp"

namespace dunnock::explain {

/// A recorded run, made again no further ahead than its tensors are asked for. It has a thread of
/// its own, which works only while the caller waits.
class Rerun {
 public:
  /// `uses` says how often each sample will be taken. What the trial refers to must outlive this.
  Rerun(const TaggedGraph& graph, Recording& recording, Trial trial, std::vector<int> uses);
  Rerun(const Rerun&) = delete;
  Rerun& operator=(const Rerun&) = delete;
  ~Rerun();

  /// Nothing if the run has gone another way than the recorded one. Throws what the run throws.
  std::optional<Tensor> take(size_t sample);

 private:
  /// Ends the run early.
  struct Abandoned {};

  void run();
  void keep(int tag, const TensorView& tensor);
  /// Lets the other thread go on, and waits until it does likewise.
  void hand_over(bool to_run);

  const TaggedGraph& graph_;
  Recording& recording_;
  Trial trial_;
  std::vector<int> uses_;

  std::map<size_t, Tensor> ready_;
  size_t written_ = 0;
  size_t asked_ = 0;
  /// What has been written since the last hand-over.
  size_t bytes_ahead_ = 0;
  bool has_ended_ = false;
  std::exception_ptr failure_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_running_ = false;
  std::thread thread_;
};

}  // namespace dunnock::explain
