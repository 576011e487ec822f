#include "formats/onnx/families.hpp"

namespace dunnock::onnx {

Family microsoft_family() { return {}; }

}  // namespace dunnock::onnx
