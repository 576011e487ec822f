#pragma once

#include "formats/onnx/proto.hpp"
#include "graph/module.hpp"

namespace dunnock::onnx {

/// Gives the module's ports what the file's metadata_props say of them.
void read_metadata(const proto::Model& model, ir::Module& module);

}  // namespace dunnock::onnx
