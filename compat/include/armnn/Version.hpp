#pragma once

// The API of Arm NN 24.05, which is the release that these headers follow.
#define ARMNN_MAJOR_VERSION 33
#define ARMNN_MINOR_VERSION 1
#define ARMNN_PATCH_VERSION 0
#define ARMNN_VERSION "33.1.0"

/// Tells these headers from Arm NN's own.
#define DUNNOCK_ARMNN 1
