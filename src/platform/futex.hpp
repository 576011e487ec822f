#pragma once

// std::atomic::wait would share a table across the process, and yield several times before it
// sleeps.

#include <atomic>

namespace dunnock::platform {

/// Sleeps until it is woken, unless `word` has already changed from `seen`. It may return early.
void futex_wait(std::atomic<int>& word, int seen);
void futex_wake_all(std::atomic<int>& word);

}  // namespace dunnock::platform
