#pragma once

#include "quantizing/numerics/moments.hpp"

namespace dunnock::quantizing {

/// The integers that weights may become, which have no zero point.
struct Grid {
  int bits = 8;
  /// So many columns share a scale, which is then a bfloat16 of either sign. With 0, a row does.
  int64_t block = 0;
  /// Columns that differ only in these bits of their indices may have codes that add up to no more
  /// than 128 of either sign, so that their products with bytes can be summed in 16 bits.
  int64_t summed_bits = 0;
  /// Empty, or for each row.
  Floats least_scales{};
};

struct RoundedWeights {
  /// int8 [rows, columns]
  Tensor integers;
  /// [rows, blocks]
  Floats scales;
};

/// Searches for the scales with the least error, and then rounds the columns one by one, each
/// taking on the errors so far, as GPTQ does. With no feedback it rounds to the nearest.
RoundedWeights round_weights(std::span<const float> weights, int64_t rows, const Grid& grid,
                             const std::vector<Feedback>& feedback, Workers& workers);

}  // namespace dunnock::quantizing
