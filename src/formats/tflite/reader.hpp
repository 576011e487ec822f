#pragma once

#include <filesystem>
#include <optional>

#include "core/file.hpp"
#include "dunnock/options.hpp"
#include "formats/tflite/view.hpp"

namespace dunnock::tflite {

/// Verifies a file and describes it. The view refers to `file`, `folder` and `limits`.
ModelView read_model(const FileBytes& file, const std::optional<std::filesystem::path>& folder,
                     const Limits& limits);

}  // namespace dunnock::tflite
