#pragma once

#include <cstdint>

namespace dunnock {

/// While it lives, this thread rounds to nearest, traps nothing, and flushes denormals to zero,
/// whatever mode the host program has set. Denormals cost a hundred cycles on some processors.
class FloatMode {
 public:
  FloatMode();
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;
  ~FloatMode();

 private:
  std::uint64_t saved_;
};

}  // namespace dunnock
