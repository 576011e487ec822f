#pragma once

#include <string>

#include "armnn/Logging.hpp"
#include "armnn/TypesUtils.hpp"
#include "armnn/Version.hpp"

#define ARMNN_FALLTHROUGH [[fallthrough]]

namespace armnn {

inline void ConfigureLogging(bool standard_output, bool debug_output, LogSeverity least) {
  SetAllLoggingSinks(standard_output, debug_output, false);
  SetLogFilter(least);
}

inline std::string GetVersion() { return ARMNN_VERSION; }

}  // namespace armnn
