#include "core/stopping.hpp"

#include <utility>

#include "core/thread_pool.hpp"

namespace dunnock {
namespace {

thread_local TaskWatcher* current_watcher = nullptr;

}  // namespace

StopScope::StopScope(TaskWatcher* watcher) : outer_(std::exchange(current_watcher, watcher)) {}

StopScope::~StopScope() { current_watcher = outer_; }

void stop_if_asked() {
  if (current_watcher != nullptr) current_watcher->before_task(0, false);
}

}  // namespace dunnock
