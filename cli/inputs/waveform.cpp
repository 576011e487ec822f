#include "inputs/waveform.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "core/types.hpp"
#include "inputs/sound_input.hpp"
#include "io/console.hpp"
#include "runtime/compiled_model.hpp"

namespace dunnock::cli {
namespace {

[[noreturn]] void refuse(const Port& port, std::string_view evidence) {
  fail(ErrorKind::InvalidInput,
       "input '{}' {}. So it takes features, such as a spectrogram, and not a waveform; compute "
       "them as the model's training did, and give them as an array",
       port.name, evidence);
}

/// As in [batch, 80, time] or [batch, time, 80].
void require_no_bands(const Port& port) {
  constexpr std::int64_t kMostBands = 2049;
  const Shape& shape = port.info.shape;
  if (shape.rank() < 3 || std::find(shape.begin() + 1, shape.end(), kDynamic) == shape.end())
    return;
  const std::int64_t bands = std::ranges::max(shape);
  if (bands <= kMostChannels || bands > kMostBands) return;
  refuse(port, fmt::format("is {}, with {} values for each step of time", to_string(shape), bands));
}

/// A spectrogram's range is on one side of zero, or so wide that -1 to 1 is only a few steps.
void require_range(const Port& port, const TensorInfo& held) {
  constexpr double kFewestSteps = 16;
  const Quantization& quantization = held.quantization;
  for (std::size_t pair = 0; pair < quantization.scales.size(); ++pair) {
    const IntegerRange range = range_of(held.type);
    const double step = quantization.scales[pair];
    const double below = quantization.zero_points[pair] - static_cast<double>(range.low);
    const double above = static_cast<double>(range.high) - quantization.zero_points[pair];
    if (std::min({below, above, 1 / step}) >= kFewestSteps) continue;
    refuse(port, fmt::format("holds {:.3g} to {:.3g} in steps of {:.3g}, which can't carry -1 to 1",
                             0 - below * step, above * step, step));
  }
}

/// Samples have neighbours along one axis. A filter that slides along two sees time and frequency.
void require_no_picture(const Port& port, const Shape& image, const Shape& weights) {
  if (image.rank() != 4 || weights.rank() != 4) return;
  for (const int axis : {1, 2}) {
    if (weights[axis] == 1 || (image[axis] != kDynamic && image[axis] <= kMostChannels)) return;
  }
  refuse(port, fmt::format("is read as a picture, {}, by a convolution of {}x{}", to_string(image),
                           weights[1], weights[2]));
}

template <typename... Operators>
bool is_any(const ir::Node& node) {
  return (std::holds_alternative<Operators>(node.op) || ...);
}

}  // namespace

void require_waveform(const Model& model, std::size_t input) {
  const Port& port = model.inputs()[input];
  require_no_bands(port);
  require_range(port, port.info);
  const ir::Graph& graph = Internals::compiled(model)->module.graph;
  // Which values are still the input's samples, however they are laid out and stored.
  std::vector<bool> samples(graph.values.size());
  samples[ir::index_of(graph.inputs[input])] = true;
  for (const ir::Node& node : graph.nodes) {
    const Value first = node.input(0);
    if (first == Value::None || !samples[ir::index_of(first)]) continue;
    if (is_any<op::Convolution>(node)) {
      require_no_picture(port, graph[first].info.shape, graph[node.inputs[1]].info.shape);
    }
    if (is_any<op::Reshape, op::Squeeze, op::Unsqueeze, op::Transpose, op::Pad, op::Cast,
               op::Quantize, op::Dequantize>(node)) {
      samples[ir::index_of(node.outputs[0])] = true;
      // Plain integers are samples at full scale, whose range is another.
      if (is_float(port.info.type)) require_range(port, graph[node.outputs[0]].info);
    }
  }
}

}  // namespace dunnock::cli
