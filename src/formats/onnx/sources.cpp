// Operators whose outputs come from attributes, shapes or chance.

#include <bit>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

void constant(SourceLayer& layer) {
  if (layer.has("value") || layer.has("sparse_value")) {
    layer.output_symbol(layer.tensor(layer.has("value") ? "value" : "sparse_value"));
  } else if (layer.has("value_float")) {
    layer.output(layer.scalar(DataType::Float32, layer.real("value_float", 0)));
  } else if (layer.has("value_floats")) {
    const std::vector<float> values = layer.reals("value_floats");
    layer.output(layer.constant(Tensor::of({std::ssize(values)}, values)));
  } else if (layer.has("value_int")) {
    layer.output(layer.constant(Tensor::of({}, Integers{layer.integer("value_int")})));
  } else if (layer.has("value_ints")) {
    layer.output(layer.list(layer.integers("value_ints")));
  }
}

void constant_of_shape(SourceLayer& layer) {
  Symbol filled =
      layer.has("value") ? layer.tensor("value") : Symbol{layer.scalar(DataType::Float32, 0)};
  filled.value = layer.term(filled.value).reshape({}).broadcast_to(layer.input(0));
  layer.output_symbol(filled);
}

/// The first input, for its shape alone.
Term measured(SourceLayer& layer) { return layer.term(layer.symbol(0).value); }

void shape(SourceLayer& layer) {
  layer.output(measured(layer).dimensions(layer.integer("start", 0), layer.integer("end", kEnd)));
}

void range(SourceLayer& layer) {
  // Each element is computed from its index, in double precision.
  const DataType type = layer.input(0).type();
  const DataType stash = layer.data_type("stash_type", DataType::Float32);
  if (is_float(type) && size_of(type) == 2 && (!is_float(stash) || size_of(stash) == 2)) {
    unsupported("a stash_type of {} isn't implemented", to_string(stash));
  }
  layer.output(layer.input(0).reshape({}).apply(
      op::Range{}, {layer.input(1).reshape({}), layer.input(2).reshape({})}));
}

/// Float32 noise that differs from run to run, as a counter in the session moves on.
Term noise(SourceLayer& layer, op::Distribution distribution, Term shape) {
  std::vector<ir::Variable>& variables = layer.scope().importer().module.variables;
  const int variable = static_cast<int>(variables.size());
  const TensorInfo info{DataType::Int64, {}};
  variables.push_back({text("{}/draws", layer.name()), info, Tensor(info.type, info.shape)});
  const Term counter =
      layer.term(layer.emitter().add_declared({.op = op::ReadVariable{variable}}, {info})[0]);
  layer.emitter().add_all(op::WriteVariable{variable}, {counter + 1});
  const uint64_t seed = layer.has("seed") ? std::bit_cast<uint32_t>(layer.real("seed", 0))
                                          : (uint64_t{1} << 32) + variable;
  return shape.apply(op::Random{distribution, seed}, {counter});
}

template <op::Distribution kDistribution>
void random(SourceLayer& layer) {
  const bool like = layer.op().ends_with("Like");
  const Term shape = like ? measured(layer).dimensions() : layer.list(layer.integers("shape"));
  const DataType type = layer.data_type("dtype", like ? layer.input(0).type() : DataType::Float32);
  const Term x = noise(layer, kDistribution, shape);
  if (kDistribution == op::Distribution::Normal) {
    layer.output((x * layer.real("scale", 1) + layer.real("mean", 0)).cast(type));
  } else {
    const float low = layer.real("low", 0);
    layer.output((x * (layer.real("high", 1) - low) + low).cast(type));
  }
}

void bernoulli(SourceLayer& layer) {
  const Term chance = layer.input(0);
  const Term draw = noise(layer, op::Distribution::Uniform, chance.dimensions());
  layer.output(draw.compare(op::CompareKind::Less, chance.cast(draw.type()))
                   .cast(layer.data_type("dtype", chance.type())));
}

/// A sample is the number of classes whose running total of probability lies below a draw.
void multinomial(SourceLayer& layer) {
  const Term logits = layer.input(0).with_rank(2).cast(DataType::Float32);
  const Term totals = logits.apply(op::Softmax{})
                          .apply(op::CumulativeSum{}, {layer.scalar(DataType::Int64, 1)})
                          .slice(1, 0, -1);
  const Term draws =
      noise(layer, op::Distribution::Uniform,
            concatenate({logits.dimension(0), layer.list({layer.integer("sample_size", 1), 1})}));
  layer.output(totals.unsqueeze({1})
                   .compare(op::CompareKind::LessEqual, draws)
                   .cast(layer.data_type("dtype", DataType::Int32))
                   .reduce(op::ReduceKind::Sum, {2}, false));
}

constexpr Lowering kSourceLowerings[] = {
    {"Bernoulli", bernoulli, "Random, Compare"},
    {"Constant", constant, "a constant"},
    {"ConstantOfShape", constant_of_shape, "Broadcast"},
    {"Multinomial", multinomial, "Random, Softmax, CumulativeSum"},
    {"RandomNormal", random<op::Distribution::Normal>, "Random"},
    {"RandomNormalLike", random<op::Distribution::Normal>, "Random"},
    {"RandomUniform", random<op::Distribution::Uniform>, "Random"},
    {"RandomUniformLike", random<op::Distribution::Uniform>, "Random"},
    {"Range", range, "Range"},
    {"Shape", shape, "ShapeOf"},
    {"Size", [](SourceLayer& layer) { layer.output(measured(layer).count().reshape({})); },
     "ShapeOf, Reduce"},
};

}  // namespace

Family source_family() { return kSourceLowerings; }

}  // namespace dunnock::onnx
