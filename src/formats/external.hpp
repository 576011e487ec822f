#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace dunnock::formats {

/// The file of weights that a model names. Throws unless it exists and, with every link followed,
/// lies inside the model's folder or that of the file to which the model is a link, as in a
/// download cache.
std::filesystem::path external_path(const std::optional<std::filesystem::path>& model_path,
                                    std::string_view name);

}  // namespace dunnock::formats
