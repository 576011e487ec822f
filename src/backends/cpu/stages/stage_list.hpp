#pragma once

#include "backends/cpu/stages/stage.hpp"

namespace dunnock::cpu {

/// Where one of a stage's inputs comes from.
struct StageSource {
  enum class Kind : uint8_t { None, Input, Stage };
  Kind kind = Kind::None;
  /// Among the workload's inputs, or the list's stages.
  int index = 0;
  /// The size of all of it.
  int64_t bytes = 0;
};

struct ListedStage {
  Stage stage;
  std::vector<StageSource> inputs;
  int64_t output_bytes = 0;
};

/// A workload's stages. The last makes its output, and no two read the same one that has a tiling.
class StageList {
 public:
  static constexpr size_t kMostStages = 20;

  /// Returns its output.
  StageSource add(Stage stage, std::vector<StageSource> inputs, int64_t output_bytes);
  /// For a stage with a tiling, which gives its output's size.
  StageSource add(Stage stage, std::vector<StageSource> inputs);

  /// Runs them in as few jobs as pays. The tensors between jobs are in its scratch memory.
  Kernel kernel(int threads) &&;

 private:
  std::vector<ListedStage> stages_;
};

/// For a stage that has a kernel, and runs alone.
Workload workload_of(PreparedStage prepared);

}  // namespace dunnock::cpu
