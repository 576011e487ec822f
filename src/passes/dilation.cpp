#include "passes/match.hpp"
#include "passes/passes.hpp"
#include "passes/windows.hpp"

namespace dunnock::passes {
namespace {

/// Where a view of a sequence has put an axis of size 1, to make it an image: 1 or 2.
std::optional<int> added_axis(const Shape& sequence, const Shape& image) {
  if (sequence.rank() != 3 || image.rank() != 4 || !is_reshape_target(image)) return std::nullopt;
  if (image == Shape{sequence[0], 1, sequence[1], sequence[2]}) return 1;
  if (image == Shape{sequence[0], sequence[1], 1, sequence[2]}) return 2;
  return std::nullopt;
}

/// The nodes between a SpaceToBatch and a BatchToSpace.
struct Dilated {
  const Node* space_to_batch = nullptr;
  const Node* convolution = nullptr;
  const Node* activation = nullptr;
  std::optional<int> added_axis{};
};

std::optional<Dilated> match_dilated(const Rewriter& graph, Value result) {
  const auto sole_producer = [&](Value value) {
    return graph.uses(value) == 1 ? graph.producer(value) : nullptr;
  };
  Dilated found;
  const Node* view = sole_producer(result);
  Value value = is_reshape(view) ? view->inputs[0] : result;
  if (value != result) {
    found.added_axis = added_axis(graph.shape(result), graph.shape(value));
    if (!found.added_axis) return std::nullopt;
  }
  found.activation = made_only_by<op::Unary>(graph, value);
  if (found.activation != nullptr) value = found.activation->inputs[0];
  found.convolution = made_only_by<op::Convolution>(graph, value);
  if (found.convolution == nullptr) return std::nullopt;
  value = found.convolution->inputs[0];
  if (found.added_axis) {
    view = sole_producer(value);
    if (!is_reshape(view) ||
        added_axis(graph.shape(view->inputs[0]), graph.shape(value)) != found.added_axis) {
      return std::nullopt;
    }
    value = view->inputs[0];
  }
  found.space_to_batch = made_by<op::SpaceToBatch>(graph, value);
  if (found.space_to_batch == nullptr) return std::nullopt;
  return found;
}

}  // namespace

Replacement recognize_dilation(Rewriter& graph, const Node& node) {
  if (node.as<op::BatchToSpace>() == nullptr) return {};
  const auto found = match_dilated(graph, node.inputs[0]);
  if (!found) return {};
  op::Convolution convolution = *found->convolution->as<op::Convolution>();
  op::Window& window = convolution.window;
  // Dynamic quantisation goes image by image, so it would see other ranges.
  if (!has_no_padding(window) || !all_are(window.strides, 1) || !all_are(window.dilations, 1) ||
      convolution.dynamic_quantization != op::DynamicQuantization::None) {
    return {};
  }
  const Node& space_to_batch = *found->space_to_batch;
  auto block = graph.graph().integers(node.inputs[1]);
  if (!block || block != graph.graph().integers(space_to_batch.inputs[1])) return {};
  if (graph.shape(node.inputs[0]).rank() != std::ssize(*block) + 2) return {};

  // The pads may be computed in each run. Constant ones are taken in by the window later.
  const Value spatial = graph.term(space_to_batch.inputs[2]).cast(DataType::Int64) -
                        graph.term(node.inputs[2]).cast(DataType::Int64);
  const Value none = graph.constant(Tensor(DataType::Int64, {1, 2}));
  std::vector<Value> inputs = found->convolution->inputs;
  std::vector<Value> pads{none, spatial, none};
  inputs[0] = space_to_batch.inputs[0];
  if (found->added_axis) {
    inputs[0] = graph.term(inputs[0]).unsqueeze({*found->added_axis});
    block->insert(block->begin() + *found->added_axis - 1, 1);
    pads.insert(pads.begin() + *found->added_axis, none);
  }
  inputs[0] = graph.add(op::Pad{}, {inputs[0], ir::concatenate(graph.terms(pads))});
  window = {.dilations = *block};
  Value result = graph.add_like(*found->convolution, convolution, inputs).front();
  if (found->activation != nullptr) result = graph.add_on(*found->activation, result);
  return found->added_axis ? graph.term(result).squeeze({*found->added_axis}) : result;
}

}  // namespace dunnock::passes
