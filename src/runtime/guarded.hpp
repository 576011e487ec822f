#pragma once

#include <new>
#include <stdexcept>

#include "core/errors.hpp"
#include "core/float_mode.hpp"
#include "core/memory.hpp"

namespace dunnock::runtime {

/// Needs no memory.
[[noreturn]] void fail_for_memory();

/// Does the work of a public call: in the engine's float mode, and with exhausted memory reported
/// as an Error.
template <typename Function>
auto guarded(const Function& function) {
  const FloatMode mode;
  try {
    return function();
  } catch (const std::bad_alloc&) {
    fail_for_memory();
  } catch (const std::length_error&) {
    fail_for_memory();
  }
}

}  // namespace dunnock::runtime
