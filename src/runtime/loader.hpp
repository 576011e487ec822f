#pragma once

#include <filesystem>

#include "core/memory.hpp"
#include "formats/compiled/file.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::runtime {

/// The steps from a file to a model, each timed. While it lives, this thread's Buffers come from
/// the context's allocator and count towards the limit on a load's memory.
class Loader {
 public:
  /// The options must outlive it.
  explicit Loader(const Options& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  ~Loader();

  /// Of a .dnk file, these read the portable graph.
  ir::Module import_model(const std::filesystem::path& path);
  ir::Module import_model(std::span<const std::byte> bytes);

  /// Everything short of preparing the workloads. Some nodes may have no back end.
  std::shared_ptr<CompiledModel> optimize_and_place(ir::Module module);
  std::shared_ptr<const CompiledModel> compile(ir::Module module);
  /// For a module that has been through the passes.
  std::shared_ptr<const CompiledModel> compile_optimized(ir::Module module);

  /// Every step, or as few as the cache in a .dnk file leaves.
  std::shared_ptr<const CompiledModel> load(const std::filesystem::path& path);
  std::shared_ptr<const CompiledModel> load(std::span<const std::byte> bytes);

  /// Compiles the module, and writes both it and the result to a .dnk file.
  void save(const ir::Module& module, const std::filesystem::path& path);

 private:
  /// A model with only its context and back ends.
  std::shared_ptr<CompiledModel> open_model();
  void optimize_and_place(CompiledModel& model, ir::Module module);
  void prepare(CompiledModel& model, WeightCache* cache);

  ir::Module import_source(const std::filesystem::path& path);
  ir::Module import_source(std::span<const std::byte> bytes);
  ir::Module read_network(const compiled::File& file, const std::optional<Context>& context);
  /// `name` is what the log calls the file.
  std::shared_ptr<const CompiledModel> load(const compiled::File& file, const std::string& name);
  void use_cache(CompiledModel& model, const compiled::File& file);

  /// Ends the phase that began when the last one ended.
  void end_phase(std::string name);

  const Options& options_;
  std::shared_ptr<MemoryAccount> account_;
  MemoryScope scope_;
  std::vector<LoadPhase> phases_;
  std::chrono::steady_clock::time_point phase_start_ = std::chrono::steady_clock::now();
};

}  // namespace dunnock::runtime
