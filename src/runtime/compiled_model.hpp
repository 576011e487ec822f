#pragma once

#include <mutex>

#include "dunnock/model.hpp"
#include "graph/module.hpp"
#include "runtime/program.hpp"

namespace dunnock::runtime {

struct CompiledModel;

/// What it takes to prepare a model again, without a back end that fails during a run.
struct Fallback {
  Options options;
  /// Optimised, and with all its constants, until `model` is made.
  ir::Module module;
  std::mutex mutex{};
  std::shared_ptr<const CompiledModel> model{};
};

/// All that a Model holds. Its parts refer to each other, so it never moves.
struct CompiledModel {
  Context context;
  Limits limits{};
  std::vector<LoadPhase> phases{};
  Backends backends{};
  ir::Module module{};
  std::vector<Placement> placements{};
  Program program{};
  /// Null unless a workload may fail, and there are other back ends.
  std::unique_ptr<Fallback> fallback{};
};

/// The same model on its other back ends, which all its sessions share. It warns once, and throws
/// ErrorKind::Backend if they can't run it. In loader.cpp.
std::shared_ptr<const CompiledModel> fall_back(const CompiledModel& model,
                                               const BackendFailure& failure);

}  // namespace dunnock::runtime
