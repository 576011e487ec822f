#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace dunnock::cli {

/// The names in a text file, by class. Each line is a class, unless every line starts with a rising
/// index; then classes that are left out have empty names.
std::vector<std::string> read_labels(const std::filesystem::path& path);

/// The names of exactly this many classes, or none if `labels` doesn't suit them. A first label
/// that is one too many is dropped if it is a placeholder, such as "background".
std::span<const std::string> labels_for(std::span<const std::string> labels, std::int64_t classes);

}  // namespace dunnock::cli
