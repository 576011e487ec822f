#pragma once

// Nothing here is marked as deprecated, so there are no warnings to turn off.
#define ARMNN_NO_DEPRECATE_WARN_BEGIN
#define ARMNN_NO_DEPRECATE_WARN_END
