#pragma once

#include <string>

#include "armnn/Logging.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/Version.hpp"

#define ARMNN_FALLTHROUGH __attribute__((fallthrough))

namespace armnn {

constexpr bool NeonDetected() {
#ifdef __ARM_NEON
  return true;
#else
  return false;
#endif
}

inline std::string GetVersion() { return ARMNN_VERSION; }

}  // namespace armnn
