// ATen, in which PyTorch's exporter wraps one of its own operators.

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::CompareKind;

/// An integer that the exporter writes as an attribute, or else passes as a constant input.
int argument(SourceLayer& layer, size_t index, std::string_view name, int low, int high) {
  if (!layer.has_input(index)) return layer.bounded(name, std::nullopt, low, high);
  const std::optional<double> value = layer.input(index).number();
  if (!value) unsupported("its {} must be a constant", name);
  if (!(*value >= low && *value <= high)) invalid("its {} can't be {}", name, *value);
  return static_cast<int>(*value);
}

void require_attribute(SourceLayer& layer, std::string_view name) {
  if (!layer.has(name)) unsupported("it is implemented only with {} as an attribute", name);
}

void layer_norm(SourceLayer& layer) {
  require_attribute(layer, "normalized_shape");
  layer.accept("cudnn_enable");
  const auto axes = static_cast<int>(layer.integer_view("normalized_shape").size());
  if (axes == 0) invalid("normalized_shape is empty");
  layer.output(layer.input(0).apply(op::LayerNormalization{-axes, layer.real("eps", 1e-5F)},
                                    {layer.optional_input(1), layer.optional_input(2)}));
}

void torch_group_norm(SourceLayer& layer) {
  require_attribute(layer, "num_groups");
  layer.accept("cudnn_enabled");
  const Term x = layer.ranked_input(0);
  Term y = normalized_groups(x, layer.positive("num_groups"), layer.real("eps", 1e-5F), x.type())
               .shaped_like(x);
  if (layer.has_input(1)) y = y * per_channel(layer.input(1), x);
  layer.output(layer.has_input(2) ? y + per_channel(layer.input(2), x) : y);
}

void grid_sampler(SourceLayer& layer) {
  using enum op::Interpolation;
  using enum op::GridPadding;
  const op::GridSample op{
      std::array{Linear, Nearest, Cubic}[argument(layer, 2, "interpolation_mode", 0, 2)],
      std::array{Zeros, Border, Reflection}[argument(layer, 3, "padding_mode", 0, 2)],
      argument(layer, 4, "align_corners", 0, 1) != 0};
  layer.output(layer.ranked_input(0).channels_last().apply(op, {layer.input(1)}).channels_first());
}

void torch_cumsum(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term axis = layer.scalar(DataType::Int64, argument(layer, 1, "dim", -kMaxRank, kMaxRank));
  layer.output(
      (is_float(x.type()) ? x : x.cast(DataType::Int64)).apply(op::CumulativeSum{}, {axis}));
}

/// The sum, mean or maximum of the rows that each run of indices picks. An empty run gives zeros.
void embedding_bag(SourceLayer& layer) {
  require_attribute(layer, "mode");
  for (const char* name : {"scale_grad_by_freq", "sparse"}) layer.accept(name);
  if (layer.integer("padding_idx", -1) >= 0) unsupported("padding_idx isn't implemented");
  const int mode = layer.bounded("mode", 0, 0, 2);
  const Term table = layer.input(0).with_rank(2);
  Term indices = layer.input(1).with_rank(1);
  Term starts = layer.input(2).with_rank(1).cast(DataType::Int64);
  if (layer.flag("include_last_offset")) {
    indices = indices.slice(0, layer.list({0}), starts.slice(0, -1, kEnd));
    starts = starts.slice(0, 0, -1);
  }
  const Term bags = runs_of(starts, indices.dimension(0)).unsqueeze({1});
  const auto total = [&](Term values, op::ScatterKind kind, double first) {
    return values.scalar(first)
        .broadcast_to(concatenate({starts.dimensions(), values.dimension(1)}))
        .apply(op::ScatterNd{kind}, {bags, values});
  };
  const Term rows = table.gather(indices);
  const Term counts =
      total(table.scalar(1).broadcast_to(bags.dimensions()), op::ScatterKind::Add, 0);
  Term y = mode == 2 ? total(rows, op::ScatterKind::Max, -kInfinity)
                     : total(rows, op::ScatterKind::Add, 0);
  if (mode == 1) y = y / counts;
  layer.output(counts.compare(CompareKind::Equal, 0).select(y.scalar(0), y));
}

template <bool kUpper>
void triangular(SourceLayer& layer) {
  layer.output(triangle(layer.input(0), layer.optional_input(1), kUpper));
}

constexpr Lowering kWrapped[] = {
    {"cumsum", torch_cumsum},
    {"embedding_bag", embedding_bag},
    {"grid_sampler", grid_sampler},
    {"group_norm", torch_group_norm},
    {"layer_norm", layer_norm},
    {"tril", triangular<false>},
    {"triu", triangular<true>},
    {"type_as",
     [](SourceLayer& layer) { layer.output(layer.input(0).cast(layer.input(1).type())); }},
};

void aten(SourceLayer& layer) {
  const std::string_view name = layer.string("operator");
  for (const Lowering& wrapped : kWrapped) {
    if (wrapped.op == name && layer.string("overload_name", "").empty()) {
      return wrapped.lower(layer);
    }
  }
  unsupported("PyTorch's operator \"{}\" isn't implemented; export the model without ATen fallback",
              name);
}

constexpr Lowering kAtenLowerings[] = {
    {"ATen", aten, "what the operator that it wraps needs"},
    {"org.pytorch.aten.ATen", aten, "as ATen"},
};

}  // namespace

Family aten_family() { return kAtenLowerings; }

}  // namespace dunnock::onnx
