#pragma once

#include <cstdint>

namespace dunnock::testing {

/// The calls of operator new so far, in this program.
std::int64_t allocation_count();

/// The bytes that malloc has handed out and not taken back.
std::int64_t heap_bytes();

}  // namespace dunnock::testing
