#pragma once

#include "formats/tflite/view.hpp"

namespace dunnock::delegate {

/// A builtin operator's options, from the struct that LiteRT made of them, or null if it made none.
/// Throws ErrorKind::Unsupported if they can't be read, or the operator has to stay with LiteRT.
tflite::Attributes read_parameters(std::string_view builtin, int version, const void* parameters);

}  // namespace dunnock::delegate
