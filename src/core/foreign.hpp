#pragma once

// Calls into users' code, which may throw anything.

#include <string_view>

#include "dunnock/error.hpp"

namespace dunnock {

/// Throws the exception being handled as an Error with `who` before its message. One that isn't an
/// Error already, or a lack of memory, gets `kind`.
[[noreturn]] void rethrow_foreign(std::string_view who, ErrorKind kind);

}  // namespace dunnock
