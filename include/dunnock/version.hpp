#pragma once

// The release that these headers belong to. dunnock::version() gives the library's.
#define DUNNOCK_VERSION_MAJOR 0
#define DUNNOCK_VERSION_MINOR 1
#define DUNNOCK_VERSION_PATCH 0
