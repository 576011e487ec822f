#pragma once

// Each kernel is a program of its own, so that layers, shapes and models can share it.

#include <mutex>
#include <unordered_map>

#include "backends/opencl/cache.hpp"
#include "backends/opencl/source.hpp"
#include "dunnock/error.hpp"

namespace dunnock::opencl {

using Function = Handle<cl_kernel, &Driver::clReleaseKernel>;

struct Program {
  /// Null if the build has failed, and `failure` then says why.
  ProgramHandle handle{};
  std::string failure{};
  /// The most items in a work-group, now that the driver knows how many registers each takes.
  int64_t largest_group = 0;
  size_t digest = 0;
};

/// All that a model has built. Any thread may use it.
class Compiler {
 public:
  /// The first two must outlive it. `threads` is as Options::threads.
  Compiler(const Device& device, const DiskCache& cache, int threads)
      : device_(device), cache_(cache), threads_(threads) {}

  /// Gives each launch its program, in place of its source. Those that are new come from the
  /// cache's binaries if the driver takes them, and are otherwise built side by side.
  void build(std::span<Launch* const> launches) const;

 private:
  [[nodiscard]] Program compile(const std::string& source) const;

  const Device& device_;
  const DiskCache& cache_;
  int threads_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::string, Program> programs_;
};

/// A kernel object holds its arguments, so each launch of each session has its own.
Function make_function(const Program& program);

}  // namespace dunnock::opencl
