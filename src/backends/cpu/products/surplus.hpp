#pragma once

// Makes byte weights exact for a kernel that adds pairs of products in 16 bits. Where a pair of
// weights could saturate, the second is taken out of its panel, and multiplied in a further step.

#include <vector>

#include "backends/cpu/products/layer.hpp"
#include "backends/cpu/products/panels.hpp"

namespace dunnock::cpu {

/// From a sample of the weights, as signed bytes: the share of a panel's words that would need a
/// further step.
double expected_surplus(const Operands& operands, const MatrixKernel& kernel);

class SurplusWeights {
 public:
  SurplusWeights() = default;
  /// Takes the surplus out of packed panels.
  SurplusWeights(const PanelLayout& layout, std::byte* panels);

  /// For a product that starts at this panel.
  [[nodiscard]] Surplus from(int64_t panel) const {
    if (words_.empty()) return {};
    return {&starts_[panel], words_.data(), reinterpret_cast<const std::byte*>(right_.data())};
  }

 private:
  std::vector<int32_t> starts_;
  std::vector<Surplus::Word> words_;
  std::vector<int8_t> right_;
};

}  // namespace dunnock::cpu
