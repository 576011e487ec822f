#pragma once

namespace dunnock {

class TaskWatcher;

/// While it lives, `stop_if_asked` on this thread consults `watcher`, which may be null.
class StopScope {
 public:
  explicit StopScope(TaskWatcher* watcher);
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope();

 private:
  TaskWatcher* outer_;
};

/// Throws if the run that this thread leads is to end. For loops that work without a Team, and
/// whose time can grow faster than their tensors.
void stop_if_asked();

}  // namespace dunnock
