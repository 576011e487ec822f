#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::cli {

/// All of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves what was there whole. A device or a pipe
/// is simply written to.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// The files in a folder and in those within it, in order of name, but for hidden ones.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

}  // namespace dunnock::cli
