#pragma once

#include <new>

#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "graph/module.hpp"
#include "runtime/program.hpp"

namespace dunnock::runtime {

/// All that a Model holds. Its parts refer to each other, so it never moves.
struct CompiledModel {
  Context context;
  Limits limits{};
  Backends backends{};
  ir::Module module{};
  std::vector<Placement> placements{};
  Program program{};
};

/// Does the work of a public call: in the engine's float mode, and with exhausted memory reported
/// as an Error.
template <typename Function>
auto guarded(const Function& function) {
  const FloatMode mode;
  try {
    return function();
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::Limit, "there isn't enough memory");
  } catch (const std::length_error&) {
    fail(ErrorKind::Limit, "there isn't enough memory");
  }
}

}  // namespace dunnock::runtime
