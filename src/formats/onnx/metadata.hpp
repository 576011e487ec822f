#pragma once

#include "formats/onnx/proto.hpp"
#include "graph/module.hpp"

namespace dunnock::onnx {

/// Gives the module the file's metadata, and its ports what that says of them.
void read_metadata(const proto::Model& model, ir::Module& module);

}  // namespace dunnock::onnx
