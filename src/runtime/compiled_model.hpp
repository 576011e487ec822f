#pragma once

#include "dunnock/model.hpp"
#include "graph/module.hpp"
#include "runtime/program.hpp"

namespace dunnock::runtime {

/// All that a Model holds. Its parts refer to each other, so it never moves.
struct CompiledModel {
  Context context;
  Limits limits{};
  std::vector<LoadPhase> phases{};
  Backends backends{};
  ir::Module module{};
  std::vector<Placement> placements{};
  Program program{};
};

}  // namespace dunnock::runtime
