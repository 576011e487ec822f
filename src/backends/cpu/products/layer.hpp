#pragma once

// A product with constant weights, as the graph gives it and once it is prepared.

#include <memory>

#include "backends/cpu/products/finisher.hpp"
#include "backends/cpu/stages/stage_list.hpp"

namespace dunnock::cpu {

/// A convolution's operands. A fully connected layer is one with no spatial axes.
struct ProductOperands {
  TensorInfo input;
  TensorInfo output;
  /// [outputs, window..., channels / groups]
  Tensor weights;
  Quantization weight_quantization;
  std::optional<Tensor> bias;
  int64_t groups = 1;
  op::DynamicQuantization dynamic = op::DynamicQuantization::None;
  /// Whether neighbouring taps along the innermost axis read neighbouring pixels.
  bool adjacent_taps = true;
  /// Whether it is to have weights for line_winograd.hpp too.
  bool is_line = false;

  [[nodiscard]] bool is_float() const { return weight_quantization.empty(); }
  [[nodiscard]] bool is_half() const { return is_half_tensor(input); }
  [[nodiscard]] bool is_dynamic() const { return !is_float() && input.quantization.empty(); }
  [[nodiscard]] int64_t outputs() const { return weights.shape()[0]; }
  /// The weights of one output.
  [[nodiscard]] int64_t depth() const;
  [[nodiscard]] int32_t weight_zero_point(int64_t output) const;
  /// One output's quantised weights, less their zero point.
  void centred_weights(int64_t output, std::span<int16_t> to) const;
};

/// For a Convolution, TransposedConvolution or FullyConnected whose weights and bias are constant.
ProductOperands operands_of(const ir::Graph& graph, const ir::Node& node);

/// The bias and scales that follow from the operators' own rules.
Columns columns_of(const ProductOperands& operands);

/// How a layer's stages join the rest of a list.
struct LayerLinks {
  StageSource input{};
  /// The epilogue's.
  StageSource operand{};
  /// Whether the input is another layer's results, and whether they are as this one's kernel wants.
  bool follows_layer = false;
  bool input_is_encoded = false;
  /// What the next layer's kernel wants, if the results are to be left so.
  std::optional<ActivationEncoding> encoding{};
};

/// A product node and its epilogue. `Weights` is shared with the same layer under another epilogue.
template <typename Weights>
struct ProductLayer {
  const ir::Graph* graph = nullptr;
  const ir::Node* node = nullptr;
  std::shared_ptr<const Weights> weights;
  Epilogue epilogue;
  Isa isa{};

  [[nodiscard]] Value input() const { return node->inputs[0]; }
  /// It refers to this layer. Without an encoding, results are as the layer's own output has them.
  [[nodiscard]] Finisher finisher(std::optional<ActivationEncoding> encoding = {}) const {
    return {*graph,
            node->outputs[0],
            weights->columns,
            epilogue,
            encoding.value_or(activation_encoding((*graph)[epilogue.output].info)),
            isa};
  }
};

/// Such as "dense_int8.avx2".
std::string kernel_name(std::string_view algorithm, const TensorInfo& input, Isa isa);

}  // namespace dunnock::cpu
