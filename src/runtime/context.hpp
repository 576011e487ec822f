#pragma once

#include "core/thread_pool.hpp"
#include "dunnock/context.hpp"

namespace dunnock::runtime {

struct ContextState {
  ThreadPool pool;
  std::function<void(LogLevel, std::string_view)> log;
  std::shared_ptr<std::pmr::memory_resource> allocator;
};

}  // namespace dunnock::runtime
