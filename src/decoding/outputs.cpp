#include "decoding/outputs.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::decoding {

std::vector<size_t> candidates(const std::vector<Port>& ports, const Tensors& outputs,
                               const DecodeOptions& options) {
  if (outputs.size() != ports.size()) {
    fail(ErrorKind::InvalidArgument, "the model has {} outputs, but {} are given", ports.size(),
         outputs.size());
  }
  const auto is_share = [](float value) { return value >= 0 && value <= 1; };
  if (options.top.value_or(1) < 1 || !is_share(options.threshold.value_or(0)) ||
      !is_share(options.overlap) || options.head > Head::Yolov8) {
    fail(ErrorKind::InvalidArgument,
         "expected a top of at least 1, a threshold and an overlap from 0 to 1, and a known head");
  }
  std::vector<size_t> indices;
  for (size_t index = 0; index < ports.size(); ++index) {
    const std::string& name = options.output;
    if (name.empty() || name == ports[index].name || name == ports[index].alias)
      indices.push_back(index);
  }
  if (indices.empty()) {
    fail(ErrorKind::InvalidArgument, "there is no output '{}'. {}", options.output,
         describe_outputs(outputs));
  }
  return indices;
}

void require_frame(const FrameMapping& mapping) {
  if (std::min({mapping.input_width, mapping.input_height, mapping.frame_width,
                mapping.frame_height}) < 1 ||
      !std::isnormal(mapping.scale_x) || !std::isnormal(mapping.scale_y) ||
      !std::isfinite(mapping.offset_x + mapping.offset_y)) {
    fail(ErrorKind::InvalidArgument, "the mapping must be one that frame_input gave");
  }
}

Tensor real_floats(const TensorView& output, const Port& port) {
  return dequantize(output, is_float(output.type()) ? Quantization{} : port.info.quantization);
}

std::string describe_outputs(const Tensors& outputs) {
  std::string words;
  for (const NamedTensor& output : outputs) {
    words +=
        text("{}'{}' {}", words.empty() ? "" : ", ", output.name, to_string(output.tensor.shape()));
  }
  return "The model's outputs: " + words;
}

}  // namespace dunnock::decoding
