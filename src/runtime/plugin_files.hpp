#pragma once

// Back ends in shared libraries. Opening one throws ErrorKind::Backend if it is unavailable.

#include <filesystem>

#include "backends/backend.hpp"
#include "dunnock/options.hpp"

namespace dunnock::runtime {

/// Opens a library that has DUNNOCK_EXPORT_BACKEND.
std::shared_ptr<const plugin::Backend> open_plugin(const std::filesystem::path& file,
                                                   const Options& options);

/// Opens one that is built with the engine and uses its internals, so its file has the exact
/// release in its name.
std::unique_ptr<Backend> open_own_plugin(std::string_view name, const Options& options);

}  // namespace dunnock::runtime
