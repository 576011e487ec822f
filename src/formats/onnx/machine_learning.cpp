#include "formats/onnx/families.hpp"

namespace dunnock::onnx {

Family machine_learning_family() { return {}; }

}  // namespace dunnock::onnx
