#pragma once

// A large model's weights push all else out of the caches in each run. The tables that the next run
// starts with are then read in far less time if many of their lines are asked for at once.

#include <algorithm>
#include <cstddef>

#include "core/memory.hpp"

namespace dunnock::runtime {

/// `bytes` is at least 1.
inline void prefetch_bytes(const void* data, size_t bytes) {
  for (size_t offset = 0; offset < bytes + kAlignment - 1; offset += kAlignment) {
    __builtin_prefetch(static_cast<const char*>(data) + std::min(offset, bytes - 1));
  }
}

template <typename... Objects>
void prefetch(const Objects&... objects) {
  (prefetch_bytes(&objects, sizeof(Objects)), ...);
}

}  // namespace dunnock::runtime
