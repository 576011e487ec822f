#pragma once

// An Attention's past that grows in place has a copy on the device. A run sends it only if the
// session has changed it, and brings back only the new rows.

#include "backends/opencl/commands.hpp"
#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// The copy, brought up to date. It is out of date again until `close_caches`. Adds to
/// `sent_bytes`.
Memory open_cache(const Device& device, Commands& commands, const Extension& extension,
                  const Extension::Side& side, const Arguments& arguments, int64_t& sent_bytes);

/// Checks where the new rows have gone, and gives them to the session's own tensors. `outputs` is
/// the host's view of that region.
void close_caches(const Extension& extension, const std::byte* outputs, const Arguments& arguments);

}  // namespace dunnock::opencl
