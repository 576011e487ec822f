#include "runtime/run_queue.hpp"

#include <system_error>

#include "core/errors.hpp"

namespace dunnock::runtime {

RunQueue::RunQueue() {
  try {
    thread_ = std::thread([this] { serve(); });
  } catch (const std::system_error& error) {
    fail(ErrorKind::Limit, "can't start a thread: {}", error.what());
  }
}

RunQueue::~RunQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void RunQueue::push(std::function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  changed_.notify_all();
}

void RunQueue::wait() {
  if (std::this_thread::get_id() == thread_.get_id()) return;
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return jobs_.empty(); });
}

void RunQueue::serve() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace dunnock::runtime
