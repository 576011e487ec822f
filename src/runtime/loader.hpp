#pragma once

#include <filesystem>

#include "core/memory.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::runtime {

/// The steps from a file to a model, each timed. While it lives, this thread's Buffers come from
/// the context's allocator and count towards the limit on a load's memory.
class Loader {
 public:
  /// The options must outlive it.
  explicit Loader(const Options& options);

  ir::Module import_model(const std::filesystem::path& path);
  ir::Module import_model(std::span<const std::byte> bytes);

  /// Everything short of preparing the workloads. Some nodes may have no back end.
  std::shared_ptr<CompiledModel> optimize_and_place(ir::Module module);
  std::shared_ptr<const CompiledModel> compile(ir::Module module);

 private:
  /// Ends the phase that began when the last one ended.
  void end_phase(std::string name);

  const Options& options_;
  std::shared_ptr<MemoryAccount> account_;
  MemoryScope scope_;
  std::vector<LoadPhase> phases_;
  std::chrono::steady_clock::time_point phase_start_ = std::chrono::steady_clock::now();
};

}  // namespace dunnock::runtime
