#pragma once

#include <filesystem>
#include <optional>

#include "core/file.hpp"
#include "dunnock/options.hpp"
#include "formats/tflite/view.hpp"

namespace dunnock::tflite {

/// Verifies a file and describes it. The view refers to `file`, `model_path` and `limits`.
ModelView read_model(const FileBytes& file, const std::optional<std::filesystem::path>& model_path,
                     const Limits& limits);

}  // namespace dunnock::tflite
