#pragma once

#include <cmath>

namespace armnnUtils {

/// The percentage is of `expected`.
inline bool within_percentage_tolerance(float expected, float found, float percent = 1) {
  return std::abs(found - expected) <= std::abs(percent / 100 * expected);
}

}  // namespace armnnUtils
