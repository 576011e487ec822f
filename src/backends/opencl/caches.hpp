#pragma once

// An Attention's past that grows in place has a copy on the device. A run sends it only if the
// session has changed it, and brings back only the new rows.

#include "backends/opencl/commands.hpp"
#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// Brings the copies up to date, puts each in `parts` by its growth, and gives the bytes sent. They
/// are out of date again until `close_caches`.
int64_t open_caches(const Device& device, Commands& commands, const Schedule& schedule,
                    const Arguments& arguments, std::span<BufferPart> parts);

/// Checks where the new rows have gone, and gives them to the session's own tensors. `outputs` is
/// the host's view of that region.
void close_caches(const Extension& extension, const std::byte* outputs, const Arguments& arguments);

}  // namespace dunnock::opencl
