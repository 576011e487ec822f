#include <algorithm>
#include <utility>

#include "ops/inference.hpp"
#include "ops/window_shapes.hpp"

namespace dunnock::ops {
namespace {

using op::DynamicQuantization;

/// `axis` is the one along which the weights may have a scale for each output.
void check_quantized_weights(const TensorInfo& weights, size_t most_bytes, int axis,
                             std::string_view what) {
  require(is_quantized(weights) && size_of(weights.type) <= most_bytes, weights, what,
          most_bytes == 1 ? "quantised to 8 bits" : "quantised to 8 or 16 bits");
  if (!weights.quantization.per_axis() || !weights.shape.has_rank()) return;
  if (weights.quantization.axis != axis) {
    unsupported("{} may have a scale for each output, but the scales are along axis {} of {}", what,
                weights.quantization.axis, to_string(weights));
  }
  merge(std::ssize(weights.quantization.scales), weights.shape[axis],
        "the numbers of scales and of outputs");
}

void check_factors(const TensorInfo& x, const TensorInfo& weights, int axis,
                   std::string_view what) {
  require(x.type != DataType::Bool, x, "the input", "a number");
  if (!is_quantized(x)) return require_same_encoding(weights, x, what);
  require(size_of(x.type) <= 2, x, "a quantised input", "of 8 or 16 bits");
  check_quantized_weights(weights, size_of(x.type), axis, what);
}

/// Checks the types of (x, weights, bias?), and gives the number of outputs.
int64_t check_layer(const Call& call, DynamicQuantization dynamic) {
  const TensorInfo& x = call[0];
  const TensorInfo& weights = call[1];
  require_enum(dynamic, DynamicQuantization::TensorAsymmetric, "the dynamic quantisation");
  if (dynamic != DynamicQuantization::None) {
    require_float32(x, "an input that is quantised dynamically");
    check_quantized_weights(weights, 1, 0, "the weights");
  } else if (is_float(x.type) && is_quantized(weights)) {
    invalid(
        "quantised weights need a quantised input, or dynamic quantisation, but the input is {}",
        describe(x));
  } else {
    check_factors(x, weights, 0, "the weights");
  }
  const int64_t outputs = weights.shape.rank() > 0 ? weights.shape[0] : kDynamic;
  if (!call.inputs[2]) return outputs;
  const TensorInfo& bias = call[2];
  if (!is_quantized(x)) {
    require_same_encoding(bias, x, "the bias");
  } else if (is_8_bit(x.type)) {
    require(bias.type == DataType::Int32, bias, "the bias", "int32");
  } else {
    require_indices(bias, "the bias");
  }
  return merge(outputs, with_rank(bias, 1, "the bias")[0], "the numbers of outputs and of biases");
}

/// The shapes of a convolution's input and weights, or nothing if neither has a rank yet.
std::optional<std::pair<Shape, Shape>> check_convolution(const Call& call, int64_t groups,
                                                         int64_t outputs) {
  require_range(groups, 1, kMostSize, "the number of groups");
  const Shape& ranked = call[1].shape.has_rank() ? call[1].shape : call[0].shape;
  if (!ranked.has_rank()) return std::nullopt;
  if (ranked.rank() > 5) {
    unsupported("it has {} spatial axes, but may have up to 3", ranked.rank() - 2);
  }
  require_range(ranked.rank(), 3, 5, "the rank of a convolution");
  const Shape input = with_rank(call[0], ranked.rank(), "the input");
  const Shape weights = with_rank(call[1], ranked.rank(), "the weights");
  merge(input[-1], multiply_sizes(weights[-1], groups),
        "the input's channels and those that the weights take");
  divide_size(outputs, groups, "the number of outputs");
  return std::pair{input, weights};
}

/// A MatMul operand's shape as a stack of matrices, with a vector as one row or column.
Shape as_matrices(const TensorInfo& info, bool transposed, bool is_left) {
  require_least_rank(info, transposed ? 2 : 1, is_left ? "the left operand" : "the right operand");
  Shape shape = info.shape;
  if (shape.rank() == 1) return is_left ? Shape{1, shape[0]} : Shape{shape[0], 1};
  if (shape.has_rank() && transposed) std::swap(shape[-1], shape[-2]);
  return shape;
}

double weighted_operations(const CountedNode& node) {
  return 2 * node.written * elements_from(node.inputs[1]->shape, 1);
}

double transposed_operations(const CountedNode& node) {
  const Shape& weights = node.inputs[1]->shape;
  const int64_t channels = weights[-1] * node.as<op::TransposedConvolution>().groups;
  return 2 * node.read * elements_from(weights, 0) /
         static_cast<double>(std::max<int64_t>(channels, 1));
}

double matmul_operations(const CountedNode& node) {
  const int64_t depth = node.inputs[0]->shape[node.as<op::MatMul>().transpose_left ? -2 : -1];
  return 2 * node.written * static_cast<double>(depth);
}

}  // namespace

const Traits kConvolutionTraits{
    .inputs = {data("x"), data("weights"), optional(data("bias"))},
    .category = Category::Product,
    .has_weights = true,
    .rounds_freely = true,
    .operations = weighted_operations,
};

Outputs outputs_of(const op::Convolution& op, const Call& call) {
  const int64_t outputs = check_layer(call, op.dynamic_quantization);
  const auto shapes = check_convolution(call, op.groups, outputs);
  const Shape shape =
      shapes ? windowed_shape(op.window, shapes->first, spatial_sizes(shapes->second), outputs)
             : Shape::unranked();
  return {computed(call[0], call.result, shape)};
}

const Traits kTransposedConvolutionTraits{
    .inputs = {data("x"), data("weights"), optional(data("bias")),
               optional(sizing("output sizes"))},
    .category = Category::Product,
    .has_weights = true,
    .rounds_freely = true,
    .operations = transposed_operations,
};

Outputs outputs_of(const op::TransposedConvolution& op, const Call& call) {
  const int64_t outputs = check_layer(call, DynamicQuantization::None);
  const auto shapes = check_convolution(call, op.groups, outputs);
  const Shape shape = shapes ? transposed_shape(op, shapes->first, spatial_sizes(shapes->second),
                                                outputs, call.inputs[3])
                             : Shape::unranked();
  return {computed(call[0], call.result, shape)};
}

const Traits kFullyConnectedTraits{
    .inputs = {data("x"), data("weights"), optional(data("bias"))},
    .category = Category::Product,
    .has_weights = true,
    .rounds_freely = true,
    .operations = weighted_operations,
};

Outputs outputs_of(const op::FullyConnected& op, const Call& call) {
  const Shape weights = with_rank(call[1], 2, "the weights");
  const int64_t outputs = check_layer(call, op.dynamic_quantization);
  require_least_rank(call[0], 1, "the input");
  Shape shape = call[0].shape;
  if (shape.has_rank()) {
    merge(shape[-1], weights[1], "the last dimensions of the input and the weights");
    shape[-1] = outputs;
  }
  return {computed(call[0], call.result, shape)};
}

const Traits kMatMulTraits{
    .inputs = {data("left"), data("right")},
    .category = Category::Product,
    .rounds_freely = true,
    .operations = matmul_operations,
};

Outputs outputs_of(const op::MatMul& op, const Call& call) {
  const Shape left = as_matrices(call[0], op.transpose_left, true);
  const Shape right = as_matrices(call[1], op.transpose_right, false);
  const int rank = call[1].shape.rank();
  const int column_axis = rank < 2 ? -1 : rank - (op.transpose_right ? 2 : 1);
  check_factors(call[0], call[1], column_axis, "the right operand");
  if (!left.has_rank() || !right.has_rank()) {
    return {computed(call[0], call.result, Shape::unranked())};
  }
  merge(left[-1], right[-2], "the left operand's columns and the right operand's rows");
  Shape shape = broadcast(Shape(std::span(left.begin(), left.end() - 2)),
                          Shape(std::span(right.begin(), right.end() - 2)));
  if (call[0].shape.rank() > 1) shape.push_back(left[-2]);
  if (rank > 1) shape.push_back(right[-1]);
  return {computed(call[0], call.result, shape)};
}

}  // namespace dunnock::ops
