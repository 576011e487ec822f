// Operators that work along axes: reductions, normalisations and transforms.

#include "formats/tflite/chosen_axis.hpp"
#include "formats/tflite/layer.hpp"

namespace dunnock::tflite {
namespace {

template <ReduceKind kKind>
Values reduce(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const Term x = layer.input(0);
  // A scalar is its own reduction, whatever axes are named.
  const Term axes = x.shape() == Shape{} ? emit.integers({}) : as_list(layer.input(1));
  return layer.add(op::Reduce{kKind, layer.attributes.keep_dimensions}, {x, axes});
}

template <bool kLargest>
Values arg_reduce(const SourceLayer& layer) {
  if (layer.emit.graph().constant(layer.input(1)) == nullptr) {
    return {arg_reduce_along(layer.input(0), layer.input(1), kLargest)};
  }
  const int axis = ops::normalize_axis(layer.constant_integer(1), layer.input(0).rank());
  return {layer.emit.add(op::ArgReduce{axis, kLargest}, {layer.input(0)})};
}

Values cumulative_sum(const SourceLayer& layer) {
  return {layer.emit.add(layer.attributes.cumulative_sum, {real(layer.input(0)), layer.input(1)})};
}

Values top_k(const SourceLayer& layer) {
  return layer.emit.add_all(op::TopK{}, {layer.input(0), as_list(layer.input(1))});
}

Values softmax(const SourceLayer& layer) {
  return layer.add(op::Softmax{.beta = layer.attributes.beta}, layer.exactly(1));
}

Values log_softmax(const SourceLayer& layer) {
  return layer.add(op::Softmax{.logarithm = true}, layer.exactly(1));
}

Values l2_normalize(const SourceLayer& layer) {
  constexpr double kLeastNorm = 1e-6;
  const Term x = real(layer.input(0));
  const Term sum = x.unary(UnaryKind::Square).reduce(ReduceKind::Sum, {-1});
  const Term norm = sum.unary(UnaryKind::Sqrt).binary(BinaryKind::Maximum, kLeastNorm);
  return {x / norm};
}

Values local_response(const SourceLayer& layer) {
  const Attributes& with = layer.attributes;
  const op::LocalResponseNormalization op{with.count, with.count, with.bias, with.alpha, with.beta};
  return {layer.emit.add(op, {real(layer.input(0))})};
}

/// A one-sided transform of the rows, and then a whole one of the columns.
Values real_fourier_2d(const SourceLayer& layer) {
  ir::Emitter& emit = layer.emit;
  const auto length = [&](int index) {
    return layer.input(1).gather(emit.scalar(DataType::Int64, index));
  };
  const Term rows = emit.add(op::Fourier{.axis = -2, .one_sided = true},
                             {layer.input(0).unsqueeze({-1}), length(1)});
  const Term height = length(0);
  const bool one_row = rows.rank() >= 3 && rows.shape()[-3] == 1 &&
                       emit.graph().integers(height) == std::vector<int64_t>{1};
  return {one_row ? rows : emit.add(op::Fourier{.axis = -3}, {rows, height})};
}

constexpr Mapping kAxisMappings[] = {
    {"SUM", "Reduce", reduce<ReduceKind::Sum>},
    {"MEAN", "Reduce", reduce<ReduceKind::Mean>},
    {"REDUCE_MAX", "Reduce", reduce<ReduceKind::Max>},
    {"REDUCE_MIN", "Reduce", reduce<ReduceKind::Min>},
    {"REDUCE_PROD", "Reduce", reduce<ReduceKind::Product>},
    {"REDUCE_ANY", "Reduce", reduce<ReduceKind::Max>},
    {"REDUCE_ALL", "Reduce", reduce<ReduceKind::Min>},
    {"ARG_MAX", "ArgReduce", arg_reduce<true>},
    {"ARG_MIN", "ArgReduce", arg_reduce<false>},
    {"CUMSUM", "CumulativeSum", cumulative_sum},
    {"TOPK_V2", "TopK", top_k},
    {"SOFTMAX", "Softmax", softmax},
    {"LOG_SOFTMAX", "Softmax", log_softmax},
    {"L2_NORMALIZATION", "Square, Reduce, Sqrt, Divide", l2_normalize},
    {"LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalization", local_response},
    {"RFFT2D", "Fourier", real_fourier_2d, true},
};

}  // namespace

std::span<const Mapping> axis_mappings() { return kAxisMappings; }

}  // namespace dunnock::tflite
