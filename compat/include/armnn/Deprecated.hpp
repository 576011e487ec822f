#pragma once

// Nothing here is marked as deprecated. These are for a program's own declarations.

#include "armnn/Version.hpp"

#define ARMNN_NO_DEPRECATE_WARN_BEGIN \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wdeprecated-declarations\"")
#define ARMNN_NO_DEPRECATE_WARN_END _Pragma("GCC diagnostic pop")
#define ARMNN_SUPPRESS_DEPRECATE_WARNING(statement) \
  ARMNN_NO_DEPRECATE_WARN_BEGIN statement;          \
  ARMNN_NO_DEPRECATE_WARN_END

#define ARMNN_DEPRECATED [[deprecated]]
#define ARMNN_DEPRECATED_MSG(message) [[deprecated(message)]]
#define ARMNN_DEPRECATED_MSG_REMOVAL_DATE(message, release) ARMNN_DEPRECATED_MSG(message)
#define ARMNN_DEPRECATED_MSG_CHANGE_DATE(message, release) ARMNN_DEPRECATED_MSG(message)
