#pragma once

#include <memory>
#include <vector>

#include "backends/backend.hpp"
#include "dunnock/options.hpp"

namespace dunnock::runtime {

/// In order of preference.
using Backends = std::vector<std::unique_ptr<Backend>>;

/// The back ends that the options name. One that is unavailable is left out with a warning, and it
/// is an error if none is left. If there are custom operators, their back end comes last.
Backends open_backends(const Options& options, const Context& context);

}  // namespace dunnock::runtime
