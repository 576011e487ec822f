#pragma once

// Lays a PackedFullyConnected's weights out in the panels that kernels/packed.hpp draws.

#include "backends/cpu/kernels/packed.hpp"
#include "backends/cpu/products/layer.hpp"
#include "backends/weight_cache.hpp"

namespace dunnock::cpu {

struct NarrowWeights {
  /// Its data is the first expert's first panel. The input gives its depth.
  PackedPanels layout;
  Buffer panels;
  /// Of one expert. Each starts a panel of its own.
  int64_t outputs = 0;
  /// The experts' biases, one after another.
  Columns columns;

  [[nodiscard]] int64_t expert_panels() const { return divide_up(outputs, kPackedColumns); }
  /// `column` starts a panel.
  [[nodiscard]] PackedPanels from(int64_t expert, int64_t column, int64_t depth) const {
    PackedPanels part = layout;
    part.depth = depth;
    part.data += (expert * expert_panels() + column / kPackedColumns) * layout.panel_bytes;
    return part;
  }
};

/// As Backend::refusal.
std::optional<std::string> narrow_refusal(const ir::Graph& graph, const ir::Node& node);

/// With `packed`, it reads the elements of neither the weights, their scales nor their zero points.
std::shared_ptr<const NarrowWeights> pack_narrow(const ir::Graph& graph, const ir::Node& node,
                                                 Team& team, const PackedWeights* packed);

/// For float16 weights with no experts: those of the same plain FullyConnected.
ProductOperands widened_operands(const ir::Graph& graph, const ir::Node& node);

PackedWeights packed_form(const NarrowWeights& weights);

}  // namespace dunnock::cpu
