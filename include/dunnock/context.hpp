#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "dunnock/export.hpp"

namespace dunnock {

namespace runtime {
struct ContextState;
}

enum class LogLevel { Info, Warning };

struct ContextOptions {
  /// Threads that work on a run, the caller's among them. 0 means one for each fast core that the
  /// process may use, within its container's quota.
  int threads = 0;
  /// The cores that the worker threads may run on. The default is the fast ones.
  std::vector<int> cores{};
  /// How long an idle worker spins before it sleeps.
  std::chrono::microseconds spin{500};
  /// Takes messages, from any thread. The default writes warnings to standard error.
  std::function<void(LogLevel, std::string_view)> log{};
  /// Supplies the memory for weights, working memory and results, to any thread. Tables and names
  /// come from `operator new`. The default is the system's allocator, with huge pages.
  std::shared_ptr<std::pmr::memory_resource> allocator{};
};

/// Owns the worker threads, the allocator and the log. Copies share them, and so may any number of
/// models.
class DUNNOCK_API Context {
 public:
  explicit Context(const ContextOptions& options = {});

  [[nodiscard]] int threads() const;

 private:
  friend struct Internals;
  std::shared_ptr<runtime::ContextState> state_;
};

struct BackendInfo {
  std::string name{};
  bool available = false;
  /// What it runs on, or why it is unavailable.
  std::string description{};
};

/// The built-in back ends, and those in the install's folder of plug-ins and in `plugin_folders`.
DUNNOCK_API std::vector<BackendInfo> backends(const std::vector<std::string>& plugin_folders = {});

/// The library's release, such as "0.1.0".
DUNNOCK_API std::string_view version();

}  // namespace dunnock
