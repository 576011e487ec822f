#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace dunnock::formats {

/// The file of weights that a model in `folder` names. Throws unless it exists and, with every link
/// followed, lies inside that folder.
std::filesystem::path external_path(const std::optional<std::filesystem::path>& folder,
                                    std::string_view name);

}  // namespace dunnock::formats
