#include "formats/onnx/families.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock::onnx {
namespace {

using op::ReduceKind;
using op::UnaryKind;

float read_epsilon(SourceLayer& layer) { return layer.real("epsilon", 1e-5F); }

/// The type that a normalisation computes in.
DataType stash_type(SourceLayer& layer, Term x) {
  const DataType type = layer.data_type("stash_type", DataType::Float32);
  return x.type() == DataType::Float64 || type == DataType::Float64 ? DataType::Float64
                                                                    : DataType::Float32;
}

struct Moments {
  Term mean;
  Term variance;
};

Moments moments_of(Term x, const Integers& axes) {
  const Term mean = x.reduce(ReduceKind::Mean, axes);
  return {mean, (x - mean).unary(UnaryKind::Square).reduce(ReduceKind::Mean, axes)};
}

/// Before opset 14, a node that names its running statistics as outputs is in training mode.
bool is_training(SourceLayer& layer) {
  if (layer.opset() >= 14) return layer.flag("training_mode");
  return !layer.flag("is_test") && !(layer.output_name(1).empty() && layer.output_name(2).empty());
}

/// Gives the batch's own statistics, and outputs the running ones, moved towards those.
Moments train(SourceLayer& layer, Term x, const Moments& running) {
  Integers axes = integers_from(2, layer.flag("spatial", true) ? x.rank() : 0);
  axes.insert(axes.begin(), 0);
  const Moments kept = moments_of(x, axes);
  const Moments own{kept.mean.squeeze(axes), kept.variance.squeeze(axes)};
  const double momentum = layer.real("momentum", 0.9F);
  const DataType type = layer.input(3).type();
  layer.output(1, (running.mean * momentum + own.mean * (1 - momentum)).cast(type));
  layer.output(2, (running.variance * momentum + own.variance * (1 - momentum)).cast(type));
  layer.output(3, own.mean.cast(type));
  return own;
}

void batch_normalization(SourceLayer& layer) {
  for (const char* name : {"momentum", "is_test"}) layer.accept(name);
  const Term x = layer.ranked_if_declared(layer.input(0), 0);
  const DataType type = stash_type(layer, x);
  const Term wide = x.cast(type);
  Moments moments{layer.input(3).cast(type), layer.input(4).cast(type)};
  if (is_training(layer)) moments = train(layer, wide, moments);
  const Term deviation = (moments.variance + read_epsilon(layer)).unary(UnaryKind::Sqrt);
  Term scale = layer.input(1).cast(type) / deviation;
  Term shift = layer.input(2).cast(type) - moments.mean * scale;
  if (layer.flag("spatial", true) || scale.shape().rank() == 1) {
    scale = per_channel(scale, wide);
    shift = per_channel(shift, wide);
  }
  layer.output((wide * scale + shift).cast(x.type()));
}

void instance_normalization(SourceLayer& layer) {
  const Term x = layer.ranked_if_declared(layer.input(0), 0);
  const Term y = x.apply(op::LayerNormalization{2, read_epsilon(layer)});
  layer.output(y * per_channel(layer.input(1), x) + per_channel(layer.input(2), x));
}

void group_normalization(SourceLayer& layer) {
  const Term x = layer.ranked_input(0);
  const Term y =
      normalized_groups(x, layer.positive("num_groups"), read_epsilon(layer), stash_type(layer, x));
  const auto affine = [&](Term normal) {
    return normal * per_channel(layer.input(1), normal) + per_channel(layer.input(2), normal);
  };
  // Before opset 21, the scale and the bias have an entry for each group.
  layer.output(layer.opset() < 21 ? affine(y).reshape_to(x.dimensions())
                                  : affine(y.reshape_to(x.dimensions())));
}

Term normalized(SourceLayer& layer, const op::LayerNormalization& op, Term x, Term scale,
                Term bias) {
  const DataType type = stash_type(layer, x);
  return x.cast(type)
      .apply(op, {scale.cast(type), bias ? bias.cast(type) : bias})
      .cast(op.subtract_mean ? x.type() : scale.type());
}

/// Outputs the quantised form, if the input and the destination have 8 bits and a rule suits them.
bool try_on_bytes(SourceLayer& layer, const op::LayerNormalization& op, Term bias) {
  const Term x = layer.quantized_input(0);
  if (!x || stash_type(layer, x) != DataType::Float32) return false;
  const std::optional<TensorInfo> result = layer.destination();
  const Term scale = layer.input(1);
  const TensorInfo scale_info = scale.info();
  const TensorInfo bias_info = bias ? bias.info() : TensorInfo{};
  if (!result ||
      !ops::normalizes_bytes(op, x.info(), &scale_info, bias ? &bias_info : nullptr, *result) ||
      !layer.use_integers({0})) {
    return false;
  }
  layer.output(x.apply(op, {scale, bias}, layer.result()));
  return true;
}

void layer_normalization(SourceLayer& layer) {
  const op::LayerNormalization op{layer.axis(-1), read_epsilon(layer)};
  const bool wants_moments = layer.wants(1) || layer.wants(2);
  if (!wants_moments && try_on_bytes(layer, op, layer.optional_input(2))) return;
  layer.output(normalized(layer, op, layer.input(0), layer.input(1), layer.optional_input(2)));
  if (!wants_moments) return;
  const Term x = layer.ranked_input(0).cast(stash_type(layer, layer.input(0)));
  const DataType type = layer.data_type("stash_type", DataType::Float32);
  const Integers axes = integers_from(ops::normalize_axis(op.axis, x.rank()), x.rank());
  const auto [mean, variance] = moments_of(x, axes);
  layer.output(1, mean.cast(type));
  layer.output(2, (variance + op.epsilon).unary(UnaryKind::Rsqrt).cast(type));
}

void rms_normalization(SourceLayer& layer) {
  const op::LayerNormalization op{layer.axis(-1), read_epsilon(layer), false};
  if (try_on_bytes(layer, op, layer.none())) return;
  layer.output(normalized(layer, op, layer.input(0), layer.input(1), layer.none()));
}

template <bool kSubtractMean>
void skip_normalization(SourceLayer& layer) {
  const op::LayerNormalization op{-1, layer.real("epsilon", 1e-12F), kSubtractMean};
  Term sum = layer.input(0) + layer.input(1);
  if (const Term bias = layer.optional_input(kSubtractMean ? 4 : 3)) sum = sum + bias;
  const Term shift = kSubtractMean ? layer.optional_input(3) : layer.none();
  layer.output(normalized(layer, op, sum, layer.input(2), shift));
  layer.output(3, sum);
}

void mean_variance_normalization(SourceLayer& layer) {
  Integers axes = layer.has("axes") ? layer.integers("axes") : Integers{0, 2, 3};
  if (axes.empty() || layer.flag("across_channels")) {
    axes = integers_from(0, layer.ranked_input(0).rank());
  }
  const Term x = layer.input(0).widened();
  const auto [mean, variance] = moments_of(x, axes);
  Term y = x - mean;
  if (layer.flag("normalize_variance", true)) {
    y = y / (variance.unary(UnaryKind::Sqrt) + layer.real("epsilon", 1e-9F));
  }
  layer.output(y.cast(layer.input(0).type()));
}

void lp_normalization(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Integers axes{layer.axis(-1)};
  const Term norm =
      layer.bounded("p", 2, 1, 2) == 1
          ? x.unary(UnaryKind::Abs).reduce(ReduceKind::Sum, axes)
          : x.unary(UnaryKind::Square).reduce(ReduceKind::Sum, axes).unary(UnaryKind::Sqrt);
  layer.output(x / norm.compare(op::CompareKind::Equal, 0).select(x.scalar(1), norm));
}

void local_response_normalization(SourceLayer& layer) {
  const int size = layer.positive("size");
  const op::LocalResponseNormalization op{(size - 1) / 2, size / 2, layer.real("bias", 1),
                                          layer.real("alpha", 1e-4F) / static_cast<float>(size),
                                          layer.real("beta", 0.75F)};
  layer.output(layer.ranked_input(0).channels_last().apply(op).channels_first());
}

constexpr Lowering kNormalizationLowerings[] = {
    {"BatchNormalization", batch_normalization, "Multiply, Add"},
    {"GroupNormalization", group_normalization, "LayerNormalization"},
    {"InstanceNormalization", instance_normalization, "LayerNormalization"},
    {"LRN", local_response_normalization, "LocalResponseNormalization"},
    {"LayerNormalization", layer_normalization, "LayerNormalization"},
    {"LpNormalization", lp_normalization, "Reduce, Divide"},
    {"MeanVarianceNormalization", mean_variance_normalization, "Reduce, Divide"},
    {"RMSNormalization", rms_normalization, "LayerNormalization"},
    {"SimplifiedLayerNormalization", rms_normalization, "LayerNormalization"},
    {"com.microsoft.SkipLayerNormalization", skip_normalization<true>, "Add, LayerNormalization"},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_normalization<false>,
     "Add, LayerNormalization"},
};

}  // namespace

Term per_channel(Term vector, Term x) {
  vector = vector.cast(x.type()).with_rank(1);
  if (x.shape().has_rank()) return vector.unsqueeze(integers_from(1, x.rank() - 1));
  return vector.reshape_to(concatenate({vector.dimensions(), x.dimensions(2) * 0 + 1}));
}

Term normalized_groups(Term x, int64_t groups, float epsilon, DataType stash) {
  return x.reshape({0, groups, -1})
      .cast(stash)
      .apply(op::LayerNormalization{2, epsilon})
      .cast(x.type());
}

Family normalization_family() { return kNormalizationLowerings; }

}  // namespace dunnock::onnx
