// The table of ai.onnx.ml, and the operators that go before and after its models.

#include "formats/onnx/ml/machine_learning.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::ReduceKind;
using op::UnaryKind;

Term as_float(Term x) { return x.type() == DataType::Float64 ? x : x.cast(DataType::Float32); }

Term is_nan(Term x) { return x.compare(CompareKind::NotEqual, x); }

/// A value for each feature, or one for all.
Term per_feature(SourceLayer& layer, std::string_view name, DataType type) {
  return matrix_attribute(layer, name, 1, type).reshape({-1});
}

void scaler(SourceLayer& layer) {
  Term x = as_float(layer.input(0));
  if (layer.has("offset")) x = x - per_feature(layer, "offset", x.type());
  if (layer.has("scale")) x = x * per_feature(layer, "scale", x.type());
  layer.output(x.cast(DataType::Float32));
}

void normalizer(SourceLayer& layer) {
  const Term x = as_float(layer.input(0));
  const size_t kind = layer.choice("norm", {"MAX", "L1", "L2"});
  Term norm =
      kind == 0
          ? x.reduce(ReduceKind::Max, {-1})
          : x.unary(kind == 1 ? UnaryKind::Abs : UnaryKind::Square).reduce(ReduceKind::Sum, {-1});
  if (kind == 2) norm = norm.unary(UnaryKind::Sqrt);
  layer.output(
      (x / norm.compare(CompareKind::Equal, 0).select(x.scalar(1), norm)).cast(DataType::Float32));
}

void imputer(SourceLayer& layer) {
  const Term x = layer.input(0);
  const float real = layer.real("replaced_value_float", 0);
  const int64_t integer = layer.integer("replaced_value_int64", 0);
  if (is_float(x.type())) {
    const Term missing = std::isnan(real) ? is_nan(x) : x.compare(CompareKind::Equal, real);
    return layer.output(missing.select(per_feature(layer, "imputed_value_floats", x.type()), x));
  }
  const Term missing = x.cast(DataType::Int64).compare(CompareKind::Equal, layer.list({integer}));
  layer.output(
      missing.select(layer.list(layer.integers("imputed_value_int64s")).cast(x.type()), x));
}

void feature_vectorizer(SourceLayer& layer) {
  const Integers widths = layer.integers("inputdimensions");
  require_length("inputdimensions", widths.size(), static_cast<int64_t>(layer.input_count()));
  std::vector<Term> parts;
  for (size_t i = 0; i < widths.size(); ++i) {
    Term x = layer.ranked_input(i).cast(DataType::Float32);
    x = x.rank() == 1 ? x.unsqueeze({0}) : x.flatten(1);
    const Term pads =
        concatenate({layer.list({0, 0, 0}), layer.list({widths[i]}) - x.dimension(1)});
    parts.push_back(x.apply(op::Pad{}, {pads.reshape({2, 2})}));
  }
  layer.output(concatenate(parts, 1));
}

[[noreturn]] void refuse_strings(SourceLayer& /*layer*/) {
  unsupported(
      "it works on strings or maps, which no tensor here holds; export the model without this "
      "step, and give it numbers");
}

void one_hot_encoder(SourceLayer& layer) {
  if (layer.has("cats_strings")) refuse_strings(layer);
  const Term x = layer.input(0).unsqueeze({-1});
  Term hot = x.cast(DataType::Int64)
                 .compare(CompareKind::Equal, layer.list(layer.integers("cats_int64s")));
  if (is_float(x.type())) hot = hot.binary(BinaryKind::And, x.compare(CompareKind::Equal, x));
  Term one = layer.scalar(DataType::Float32, 1);
  if (!layer.flag("zeros", true)) {
    // An unknown category has to fail the run, as an index that is out of range does.
    const Term is_unknown = hot.reduce(ReduceKind::Max, {-1}).unary(UnaryKind::Not);
    one = one.reshape({1}).gather(is_unknown.cast(DataType::Int32));
  }
  layer.output(hot.select(one, one.scalar(0)));
}

/// LabelEncoder's keys or values, in whichever attribute has them.
Term encoder_list(SourceLayer& layer, std::string_view role) {
  const auto named = [role](std::string_view kind) { return text("{}_{}", role, kind); };
  if (layer.has(named("tensor"))) return layer.term(layer.tensor(named("tensor")).value);
  if (layer.has(named("int64s"))) return layer.list(layer.integers(named("int64s")));
  if (!layer.has(named("floats"))) refuse_strings(layer);
  const std::vector<float> values = layer.reals(named("floats"));
  return layer.constant(Tensor::of({std::ssize(values)}, values));
}

Term encoder_default(SourceLayer& layer, DataType type) {
  layer.accept("default_string");
  const Term real = layer.scalar(DataType::Float32, layer.real("default_float", -0.0F));
  const Term integer = layer.list({layer.integer("default_int64", -1)});
  const Term given = layer.has("default_tensor") ? layer.term(layer.tensor("default_tensor").value)
                     : is_float(type)            ? real
                                                 : integer;
  return given.reshape({}).cast(type);
}

/// The positions of the distinct keys, in the keys' order. Of equals, the last counts.
template <typename Key>
Integers ascending_positions(const std::vector<Key>& keys, int64_t& nan_position) {
  std::map<Key, int64_t> positions;
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    (std::isnan(keys[i]) ? nan_position : positions[keys[i]]) = i;
  }
  Integers order;
  for (const auto& entry : positions) order.push_back(entry.second);
  return order;
}

/// A binary search of the keys, for all the elements at once.
void label_encoder(SourceLayer& layer) {
  const Term keys = encoder_list(layer, "keys").with_rank(1);
  const Term values = encoder_list(layer, "values").with_rank(1);
  if (keys.size(0) != values.size(0)) {
    invalid("it has {} keys, but {} values", keys.size(0), values.size(0));
  }
  const Term x = layer.input(0);
  int64_t nan_position = -1;
  Integers order = is_float(keys.type())
                       ? ascending_positions(keys.reals().value_or(Reals{}), nan_position)
                       : ascending_positions(keys.integers().value_or(Integers{}), nan_position);
  Term y = encoder_default(layer, values.type()).broadcast_to(x.dimensions());
  if (nan_position >= 0) y = is_nan(x).select(values.at(nan_position), y);
  if (order.empty()) return layer.output(y);
  order.resize(std::bit_ceil(order.size()), order.back());
  const Term sorted = keys.gather(layer.list(order));
  Term place = layer.scalar(DataType::Int32, 0);
  for (size_t step = order.size() / 2; step > 0; step /= 2) {
    const Term further = place + static_cast<double>(step);
    place = sorted.gather(further).compare(CompareKind::LessEqual, x).select(further, place);
  }
  const Term is_key = sorted.gather(place).compare(CompareKind::Equal, x);
  layer.output(is_key.select(values.gather(layer.list(order)).gather(place), y));
}

/// Each row's map from labels to scores stays that row, with its columns in the labels' order.
void zip_map(SourceLayer& layer) {
  const Classes classes(layer, "classlabels_int64s");
  const Term scores = samples(layer);
  if (scores.size(1) != kDynamic && scores.size(1) != classes.count()) {
    unsupported("it has {} labels for {} scores; export the model with zipmap=False",
                classes.count(), scores.size(1));
  }
  layer.output(scores.reshape({0, classes.count()}));
}

constexpr Lowering kMachineLearningLowerings[] = {
    {"ai.onnx.ml.CastMap", refuse_strings},
    {"ai.onnx.ml.CategoryMapper", refuse_strings},
    {"ai.onnx.ml.DictVectorizer", refuse_strings},
    {"ai.onnx.ml.FeatureVectorizer", feature_vectorizer, "Pad, Concatenate"},
    {"ai.onnx.ml.Imputer", imputer, "Compare, Select"},
    {"ai.onnx.ml.LabelEncoder", label_encoder, "Gather, Compare, Select"},
    {"ai.onnx.ml.LinearClassifier", linear_classifier, "FullyConnected, ArgReduce"},
    {"ai.onnx.ml.LinearRegressor", linear_regressor, "FullyConnected"},
    {"ai.onnx.ml.Normalizer", normalizer, "Reduce, Divide"},
    {"ai.onnx.ml.OneHotEncoder", one_hot_encoder, "Compare, Select"},
    {"ai.onnx.ml.SVMClassifier", svm_classifier, "MatMul, Unary, ArgReduce, Loop"},
    {"ai.onnx.ml.SVMRegressor", svm_regressor, "MatMul, Unary"},
    {"ai.onnx.ml.Scaler", scaler, "Subtract, Multiply"},
    {"ai.onnx.ml.TreeEnsemble", tree_ensemble, "Gather, Compare, Select, Reduce"},
    {"ai.onnx.ml.TreeEnsembleClassifier", tree_ensemble_classifier,
     "Gather, Compare, Select, Reduce, ArgReduce"},
    {"ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor,
     "Gather, Compare, Select, Reduce"},
    {"ai.onnx.ml.ZipMap", zip_map, "its scores, as a plain tensor"},
};

}  // namespace

Family machine_learning_family() { return kMachineLearningLowerings; }

}  // namespace dunnock::onnx
