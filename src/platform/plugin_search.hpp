#pragma once

// Plug-ins are looked for in the install's own folder and then in those that the user names, and
// nowhere else.

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::platform {

/// The install's own folder, if it has one, and then those that are named. They are absolute, since
/// dlopen would search the system's folders for a bare file name.
std::vector<std::filesystem::path> plugin_search_path(const std::vector<std::string>& named);

/// Whether it is letters, digits, '-' and '_', and so can't be a path.
bool is_plugin_name(std::string_view name);

/// The first NAME.so or libNAME.so for each name. Folders that can't be read are passed over.
std::map<std::string, std::filesystem::path> find_plugins(const std::vector<std::string>& folders);

}  // namespace dunnock::platform
