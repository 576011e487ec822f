#pragma once

#include <string>
#include <utility>
#include <vector>

#include "formats/import.hpp"

namespace dunnock::onnx {

/// Whether the bytes start as this format does. They may still be damaged.
bool recognizes(std::span<const std::byte> bytes);

/// As formats::import_model.
ir::Module import_model(const FileBytes& file,
                        const std::optional<std::filesystem::path>& model_path,
                        const Options& options);

/// Each operator that is read, in order of name, with the graph operators that it is lowered to.
std::vector<std::pair<std::string, std::string>> supported_operators();

}  // namespace dunnock::onnx
