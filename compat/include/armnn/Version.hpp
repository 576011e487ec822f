#pragma once

// The API of Arm NN 25.02, which is the release that these headers follow.
#define ARMNN_MAJOR_VERSION 35
#define ARMNN_MINOR_VERSION 0
#define ARMNN_PATCH_VERSION 0
#define ARMNN_VERSION "35.0.0"

/// Tells these headers from Arm NN's own.
#define DUNNOCK_ARMNN 1

#define STRINGIFY_MACRO(s) #s
#define STRINGIFY_VALUE(s) STRINGIFY_MACRO(s)
