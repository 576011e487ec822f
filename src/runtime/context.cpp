#include "runtime/context.hpp"

#include <algorithm>
#include <cstdio>

#include "core/errors.hpp"
#include "platform/cores.hpp"

namespace dunnock {
namespace {

constexpr int kMostThreads = 1024;

void log_warnings(LogLevel level, std::string_view message) {
  if (level == LogLevel::Warning)
    std::fputs(text("dunnock: warning: {}\n", message).c_str(), stderr);
}

}  // namespace

Context::Context(const ContextOptions& options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    fail(ErrorKind::InvalidArgument, "the number of threads must be from 0 to {}, but is {}",
         kMostThreads, options.threads);
  }
  int threads = options.threads;
  std::vector<int> cores = options.cores;
  if (threads != 1 || !cores.empty()) {
    const std::vector<int> allowed = platform::allowed_cores();
    for (const int core : cores) {
      if (std::ranges::find(allowed, core) == allowed.end()) {
        fail(ErrorKind::InvalidArgument, "this process can't run on core {}", core);
      }
    }
    if (cores.empty()) {
      cores = platform::fast_cores(allowed, "/");
      if (threads > std::ssize(cores)) cores = allowed;
    }
    if (threads == 0) threads = platform::useful_threads(cores, "/");
  }
  state_.reset(new runtime::ContextState{
      {threads, cores, options.spin}, options.log ? options.log : log_warnings, options.allocator});
}

int Context::threads() const { return state_->pool.threads(); }

std::string_view version() { return DUNNOCK_VERSION; }

}  // namespace dunnock
