#pragma once

// Makes byte weights exact for a kernel that adds pairs of products in 16 bits. Where a pair of
// weights could saturate, the second is taken out of its panel, and multiplied in a further step.
//
//   a word of one column   | 100  90 |  -3   7 |   100 + 90 > 128
//   stays in its panel as  | 100   0 |  -3   7 |
//   and the surplus has    |   0  90 |   0   0 |   with the strip and offset of the left's word

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"
#include "backends/weight_cache.hpp"

namespace dunnock::cpu {

/// From a sample of the weights, as signed bytes: the share of a panel's words that would need a
/// further step.
double expected_surplus(const ProductOperands& operands, const MatrixKernel& kernel);

class SurplusWeights {
 public:
  SurplusWeights() = default;
  /// Takes the surplus out of packed panels.
  SurplusWeights(const PanelLayout& layout, std::byte* panels);
  /// From the parts that `store` has added at `first`, which it checks.
  SurplusWeights(const PanelLayout& layout, const PackedWeights& packed, size_t first);

  void store(PackedWeights& packed) const;

  /// For a product that starts at this panel.
  [[nodiscard]] Surplus from(int64_t panel) const {
    if (words_.size() == 0) return {};
    return {starts_.as<int32_t>() + panel, words_.as<Surplus::Word>(), right_.data()};
  }

 private:
  Buffer starts_;
  Buffer words_;
  Buffer right_;
};

}  // namespace dunnock::cpu
