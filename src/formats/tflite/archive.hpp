#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace dunnock::tflite {

/// The contents of a file in the ZIP archive that `bytes` end with. Empty if there is no such
/// archive or file, or the file is compressed, which the tools that add metadata don't do.
std::string_view archived_file(std::span<const std::byte> bytes, std::string_view name);

}  // namespace dunnock::tflite
