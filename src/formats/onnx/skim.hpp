#pragma once

#include "core/file.hpp"

namespace dunnock::onnx {

/// Fetches all of a sparse model that parsing looks at, which leaves out its large tensors' bytes.
void skim(FileBytes& file);

}  // namespace dunnock::onnx
