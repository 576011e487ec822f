#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/import.hpp"

namespace dunnock::tflite {

/// Whether the bytes start as this format does. They may still be damaged.
bool recognizes(std::span<const std::byte> bytes);

/// As formats::import_model.
ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options);

/// The name of each builtin and custom operator that is read, in order, and the graph's operators
/// that it is lowered to, in a few words.
std::vector<std::pair<std::string, std::string>> supported_operators();

}  // namespace dunnock::tflite
