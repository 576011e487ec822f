#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace dunnock::cli {

/// All of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves what was there whole. A device or a pipe
/// is simply written to.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace dunnock::cli
