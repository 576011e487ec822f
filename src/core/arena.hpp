#pragma once

#include <span>

#include "core/arithmetic.hpp"

namespace dunnock {

/// Bytes that are in use from one step to another, both included.
struct ArenaBlock {
  int64_t bytes = 0;
  int first_step = 0;
  int last_step = 0;
  int64_t offset = 0;
};

/// Gives each block an offset, a multiple of `alignment`, at which it overlaps no block that is in
/// use at the same time, and returns the arena's size. The largest blocks are placed first.
int64_t plan_arena(std::span<ArenaBlock> blocks, int64_t alignment);

}  // namespace dunnock
