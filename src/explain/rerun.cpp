#include "explain/rerun.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "core/errors.hpp"

namespace dunnock::explain {
namespace {

// The run goes this far ahead, so that small tensors don't each cost two changes of thread.
constexpr size_t kBytesAhead = 1 << 20;

}  // namespace

Rerun::Rerun(const TaggedGraph& graph, Recording& recording, Trial trial, std::vector<int> uses)
    : graph_(graph), recording_(recording), trial_(std::move(trial)), uses_(std::move(uses)) {
  trial_.options.cancelled = {};  // It is for the caller's thread, whose own run asks it.
  trial_.gives_exposed = false;
  try {
    thread_ = std::thread([this] { run(); });
  } catch (const std::system_error& error) {
    fail(ErrorKind::Limit, "a thread can't be started: {}", error.what());
  }
}

Rerun::~Rerun() {
  if (!std::exchange(has_ended_, true)) hand_over(true);
  thread_.join();
}

void Rerun::hand_over(bool to_run) {
  std::unique_lock lock(mutex_);
  is_running_ = to_run;
  changed_.notify_one();
  changed_.wait(lock, [&] { return is_running_ != to_run; });
}

std::optional<Tensor> Rerun::take(size_t sample) {
  asked_ = sample;
  if (written_ <= sample && !has_ended_) hand_over(true);
  if (failure_) std::rethrow_exception(failure_);
  const auto found = ready_.find(sample);
  if (found == ready_.end()) return std::nullopt;
  Tensor tensor = found->second;
  if (--uses_[sample] == 0) ready_.erase(found);
  return tensor;
}

void Rerun::run() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_running_; });
  lock.unlock();
  try {
    if (!has_ended_) {
      graph_.run(recording_.model, trial_,
                 [&](int, int tag, const TensorView& tensor) { keep(tag, tensor); });
    }
  } catch (const Abandoned&) {
    // No more of it is of use.
  } catch (...) {
    failure_ = std::current_exception();
  }
  has_ended_ = true;
  lock.lock();
  is_running_ = false;
  changed_.notify_one();
}

void Rerun::keep(int tag, const TensorView& tensor) {
  if (written_ == uses_.size()) throw Abandoned{};
  const size_t index = written_++;
  const Sample& recorded = recording_.samples[index];
  if (tag != recorded.tag || hash_of(tensor) != recorded.hash) {
    recording_.first_unrepeated = std::min(recording_.first_unrepeated.value_or(index), index);
  }
  if (tag != recorded.tag) throw Abandoned{};
  if (uses_[index] > 0) ready_.emplace(index, Tensor(tensor));

  bytes_ahead_ += sizeof(Tensor) + tensor.bytes().size();
  if (index < asked_ || bytes_ahead_ < kBytesAhead) return;
  bytes_ahead_ = 0;
  hand_over(false);
  if (has_ended_) throw Abandoned{};
}

}  // namespace dunnock::explain
