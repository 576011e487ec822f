#pragma once

#include "formats/import.hpp"

namespace dunnock::tflite {

/// Whether the bytes start as this format does. They may still be damaged.
bool recognizes(std::span<const std::byte> bytes);

/// As formats::import_model.
ir::Module import_model(const FileBytes& file, const std::optional<std::filesystem::path>& folder,
                        const Options& options);

}  // namespace dunnock::tflite
