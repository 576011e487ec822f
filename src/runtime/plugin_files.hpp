#pragma once

// Back ends in shared libraries. They are looked for in the install's own folder and then in those
// that the user names, and nowhere else. A library is never closed, as it may leave threads
// running.

#include <filesystem>
#include <map>

#include "backends/backend.hpp"
#include "dunnock/options.hpp"

namespace dunnock::runtime {

/// Whether it is letters, digits, '-' and '_', and so can't be a path.
bool is_plugin_name(std::string_view name);

/// The first NAME.so or libNAME.so for each name. Folders that can't be read are passed over.
std::map<std::string, std::filesystem::path> find_plugins(const std::vector<std::string>& folders);

// These two throw ErrorKind::Backend if the back end is unavailable.

/// Opens a library that has DUNNOCK_EXPORT_BACKEND.
std::shared_ptr<const plugin::Backend> open_plugin(const std::filesystem::path& file,
                                                   const Options& options);

/// Opens one that is built with the engine and uses its internals, so its file has the exact
/// release in its name.
std::unique_ptr<Backend> open_own_plugin(std::string_view name, const Options& options);

}  // namespace dunnock::runtime
