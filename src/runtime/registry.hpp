#pragma once

#include <memory>
#include <vector>

#include "backends/backend.hpp"
#include "backends/frame_kernels.hpp"
#include "dunnock/options.hpp"

namespace dunnock::runtime {

/// In order of preference.
using Backends = std::vector<std::unique_ptr<Backend>>;

/// The back ends that the options name. One that is unavailable gets a warning and refuses every
/// node, and it is an error if all are. If there are custom operators, their back end comes last.
Backends open_backends(const Options& options, const Context& context);

/// Whether any back end, available or not, has this name.
bool is_backend_name(const std::string& name, const Options& options);

/// Warns that an option, which the command spells as `flag`, can't act.
void warn_of_idle_option(const Options& options, std::string_view option, std::string_view flag,
                         std::string_view why);
/// Does so for each option that none of the named back ends has a use for.
void warn_of_idle_options(const Options& options);

/// The fastest that this processor runs, under DUNNOCK_ISA's cap.
const FrameKernels& frame_kernels();

/// Makes a back end unavailable, and returns whether any other is left.
bool retire_backend(Backends& backends, const Backend* failed, std::string why);

}  // namespace dunnock::runtime
