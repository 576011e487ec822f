#pragma once

#include "backends/backend.hpp"

namespace dunnock::opencl {

/// Which end of a copy a card reads or writes. That is kept out of the processor's caches, where
/// the card would take up to three times as long over it. It is aligned as a block is.
enum class Staging { None, Source, Target };

/// On the team's threads, if it is large.
void copy_together(Team& team, void* to, const void* from, int64_t bytes, Staging staging);

}  // namespace dunnock::opencl
