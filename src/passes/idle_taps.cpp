#include <algorithm>

#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/windows.hpp"

namespace dunnock::passes {

Replacement trim_idle_taps(Rewriter& graph, const Node& node) {
  if (node.as<op::Convolution>() == nullptr || has_per_axis_operand(graph, node)) return {};
  const Shape output = graph.shape(node.outputs[0]);
  if (!output.is_static() || graph.tensor(node.inputs[1]) == nullptr) return {};
  const auto window = explicit_window(graph, node);
  if (!window) return {};
  op::Convolution trimmed = *node.as<op::Convolution>();
  trimmed.window = *window;
  std::vector<Value> inputs = node.inputs;
  for (int i = 0; i < output.rank() - 2; ++i) {
    const int64_t input = graph.shape(inputs[0])[i + 1];
    const int64_t size = graph.shape(inputs[1])[i + 1];
    const int64_t dilation = window->dilations[i];
    int64_t& before = trimmed.window.pads_before[i];
    int64_t& after = trimmed.window.pads_after[i];
    // A tap is idle if it is still in the padding for the last output, or already for the first.
    const int64_t travel = (output[i + 1] - 1) * window->strides[i];
    const int64_t first =
        std::min(divide_up(std::max<int64_t>(before - travel, 0), dilation), before / dilation);
    const int64_t end = std::max(divide_up(before + input, dilation), size - after / dilation);
    if (input <= 0 || first >= std::min(end, size) || (first == 0 && end >= size)) continue;
    inputs[1] = graph.term(inputs[1]).slice(i + 1, first, end);
    before -= first * dilation;
    after -= std::max<int64_t>(size - end, 0) * dilation;
  }
  if (inputs == node.inputs) return {};
  return graph.add_like(node, trimmed, inputs);
}

}  // namespace dunnock::passes
