#pragma once

// A product's constant weights, as its kernel reads them.

#include "backends/backend.hpp"
#include "backends/opencl/source.hpp"

namespace dunnock::opencl {

/// A matrix whose columns are each group's outputs, and whose rows are each tap's words.
struct Weights {
  enum class Format {
    /// A word is a float, a half, or in a ushort, a bfloat16.
    Reals,
    /// A word is four signed bytes, of which any past the tap's inputs are 0.
    Bytes,
    /// A word is a short, less its zero point. It is for inputs of 16 bits.
    Shorts,
    /// Each element has the codes of four rows.
    Codes,
    /// A row for each tap, with no padding. Integers have had their zero points taken off.
    Depthwise,
  };

  Format format = Format::Reals;
  /// The products that it is for. Siblings are its groups, as are experts.
  std::vector<int> nodes{};
  /// The LayerNormalization of their input, if the matrix and `biases` have taken in its scale and
  /// bias. The products then do the rest of it.
  int normalization = ir::kNoNode;
  /// Or the depthwise convolution, and any Clamp, that the product does as it loads its input.
  std::vector<int> depthwise{};
  int64_t groups = 1;
  int64_t outputs = 1;
  int64_t padded_outputs = 1;
  int64_t taps = 1;
  /// In each tap.
  int64_t inputs = 1;
  int64_t words = 1;
  Array matrix{};
  int64_t elements = 0;

  /// These have no memory unless they are needed. For Bytes, they are each column's zero point as a
  /// signed byte's, and the sum of its weights less that. For Codes, there is a row for each block.
  Array zeros{};
  Array totals{};
  Array scales{};
  /// All the siblings', or with what the normalisation adds.
  Array biases{};
  int64_t block = 0;
};

/// Whether the node is a product that `pack_weights` takes.
bool has_constant_weights(const ir::Graph& graph, const ir::Node& node);
/// Whether `pack_weights` takes that input of such a node.
bool is_among_weights(const ir::Node& node, size_t input);
int64_t groups_of(const ir::Node& node);

/// Packs a matrix and sends it to the device. It reads the graph, and uses the team.
using Filling = std::function<void()>;

/// Its `matrix` holds nothing until what this adds to `fillings` has been called.
Weights pack_weights(const Device& device, const ir::Graph& graph, const std::vector<int>& nodes,
                     int normalization, bool halves, Team& team, std::vector<Filling>& fillings);

}  // namespace dunnock::opencl
