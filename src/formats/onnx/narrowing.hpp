#pragma once

#include "formats/onnx/layer.hpp"

namespace dunnock::onnx {

/// Cast, to a type that is held widened: the values that it has, in its holding type.
Symbol narrowed(SourceLayer& layer, Term x, proto::ElementType type);

}  // namespace dunnock::onnx
