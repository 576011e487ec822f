#pragma once

/// Marks what the shared library exports.
#define DUNNOCK_API __attribute__((visibility("default")))
