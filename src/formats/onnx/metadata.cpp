#include "formats/onnx/metadata.hpp"

namespace dunnock::onnx {

void read_metadata(const proto::Model&, ir::Module&) {}

}  // namespace dunnock::onnx
