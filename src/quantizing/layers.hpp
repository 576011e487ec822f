#pragma once

// The layers of an optimised module that can be quantised, and what is made of each.

#include "dunnock/quantize.hpp"
#include "graph/module.hpp"
#include "quantizing/numerics/equalization.hpp"

namespace dunnock::quantizing {

enum class Form {
  /// Its input and its result are integers, with calibrated scales.
  Static,
  /// It takes and gives floats, and its weights have a scale for each output.
  Dynamic,
  /// The same, but the weights and the input have a scale for each block.
  Blocks,
};

/// A product with constant weights, or a Gather from a large table.
struct Layer {
  /// Indices into `graphs_of` and into that graph's nodes.
  size_t graph = 0;
  size_t node = 0;
  std::string name{};
  Form form = Form::Dynamic;
  int bits = 8;
  bool is_table = false;
  /// Whether the model has it as one, whatever it has become.
  bool is_convolution = false;
  Reader reader{};
  /// The first layer with the same weights, whose rounding of them it shares.
  size_t owner = 0;
  bool is_shared = false;
  /// Whether a table has the same weights.
  bool is_tied = false;

  /// How its input is stored.
  Equalization equalization{};
  /// int8 of the weights' shape, or the packed codes of blocks.
  Tensor integers{};
  /// [outputs, blocks]
  Floats scales{};
  /// Empty if it has none.
  Floats bias{};
};

/// The main graph, and then each body after the graph that holds it.
std::vector<ir::Graph*> graphs_of(ir::Graph& graph);

/// What decides the layers' forms.
struct Policy {
  WeightType weights = WeightType::Int8;
  bool is_calibrated = false;
  bool is_language_model = false;
};

/// It makes a FullyConnected of each pointwise convolution that isn't to be static.
std::vector<Layer> find_layers(ir::Graph& graph, const Policy& policy);

/// The node's bias, or nothing.
Floats bias_of(const ir::Graph& graph, const ir::Node& node);

/// Those of its constants, each counted once.
int64_t constant_bytes(ir::Graph graph);

}  // namespace dunnock::quantizing
