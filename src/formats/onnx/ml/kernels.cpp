// Linear models, and support vector machines, which are linear in their kernel's values.

#include <algorithm>

#include "formats/onnx/ml/machine_learning.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::ReduceKind;
using op::UnaryKind;

constexpr DataType kWide = DataType::Float64;

Term dot_products(Term left, Term right) {
  return left.apply(op::MatMul{.transpose_right = true}, {right});
}

/// An attribute that has exactly `count` floats.
Term vector_attribute(SourceLayer& layer, std::string_view name, int64_t count, DataType type) {
  const Reals values = real_list(layer, name);
  require_length(name, values.size(), count);
  return constant_of(layer, type, {count}, values);
}

Term linear_scores(SourceLayer& layer, Term x, int64_t count) {
  const Term bias = layer.reals("intercepts").empty()
                        ? layer.none()
                        : vector_attribute(layer, "intercepts", count, x.type());
  return x.apply(op::FullyConnected{},
                 {matrix_attribute(layer, "coefficients", count, x.type()), bias});
}

/// The kernel of each sample with each of `count` support vectors. Without those, the samples.
Term kernel_values(SourceLayer& layer, int64_t count) {
  enum : size_t { Linear, Polynomial, Radial };
  const size_t kind = layer.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  std::vector<float> parameters = layer.reals("kernel_params");
  if (parameters.empty()) parameters.resize(3);
  require_length("kernel_params", parameters.size(), 3);
  const float gamma = parameters[0];
  const Term x = samples(layer).cast(kWide);
  if (count == 0) return x;
  const Term vectors = matrix_attribute(layer, "support_vectors", count, kWide);
  if (kind == Linear) return dot_products(x, vectors);
  if (kind == Radial) return (squared_distances(x, vectors) * -gamma).unary(UnaryKind::Exp);
  const Term shifted = dot_products(x, vectors) * gamma + parameters[1];
  return kind == Polynomial ? shifted.binary(BinaryKind::Power, parameters[2])
                            : shifted.unary(UnaryKind::Tanh);
}

/// A classifier has a machine for each pair of classes, in the order (0, 1), (0, 2) and so on.
struct Machines {
  /// [pairs, support vectors]
  Term weights;
  /// [classes, classes]: the machine of each two classes, and 0 on the diagonal.
  Term of_classes;
};

Machines read_machines(SourceLayer& layer, const Integers& starts) {
  const int64_t classes = std::ssize(starts) - 1;
  const int64_t vectors = starts.back();
  const int64_t pairs = classes * (classes - 1) / 2;
  const Reals coefficients = real_list(layer, "coefficients");
  require_length("coefficients", coefficients.size(), checked_multiply(classes - 1, vectors));
  require_length("rho", layer.reals("rho").size(), pairs);
  Reals weights = blank_matrix(layer, pairs, vectors);
  Reals of_classes = blank_matrix(layer, classes, classes);
  int64_t pair = 0;
  // A class's vectors have a row of coefficients for each of the other classes.
  const auto copy = [&](int64_t own, int64_t row) {
    std::copy_n(coefficients.begin() + row * vectors + starts[own], starts[own + 1] - starts[own],
                weights.begin() + pair * vectors + starts[own]);
  };
  for (int64_t first = 0; first < classes; ++first) {
    for (int64_t second = first + 1; second < classes; ++second, ++pair) {
      copy(first, second - 1);
      copy(second, first);
      of_classes[first * classes + second] = static_cast<double>(pair);
      of_classes[second * classes + first] = static_cast<double>(pair);
    }
  }
  return {constant_of(layer, kWide, {pairs, vectors}, weights),
          constant_of(layer, DataType::Int32, {classes, classes}, of_classes)};
}

/// [samples, classes, classes]: each class's share against each other, from the share that each
/// machine gives to its first. A class has none against itself.
Term against_each_other(Term shares, const Machines& machines) {
  const Term column = machines.of_classes.dimension(0).iota();
  const Term row = column.unsqueeze({1});
  const Term spread = shares.gather(machines.of_classes, 1);
  return row.compare(CompareKind::Equal, column)
      .select(spread.scalar(0),
              row.compare(CompareKind::Less, column).select(spread, spread.scalar(1) - spread));
}

/// Wu, Lin and Weng's second method of coupling pairwise probabilities. It stops where LIBSVM
/// does, which is early enough to show in the result.
Term coupled(Term pairwise) {
  const int64_t classes = pairwise.size(1);
  const Term index = pairwise.dimension(1).iota();
  const Term mirrored = pairwise.transpose({0, 2, 1});
  const Term diagonal = (mirrored * mirrored).reduce(ReduceKind::Sum, {2});
  const Term form = index.unsqueeze({1})
                        .compare(CompareKind::Equal, index)
                        .select(diagonal, (pairwise * mirrored).unary(UnaryKind::Negate));
  const auto residual = [&](Term shares) {
    const Term image = form.apply(op::MatMul{}, {shares});
    return (shares * image).reduce(ReduceKind::Sum, {1}) - image;
  };
  const auto sweep = [&](const Trip& trip) {
    const Term before = pairwise.with(trip.carried[0]);
    const Term is_rough =
        residual(before)
            .unary(UnaryKind::Abs)
            .reduce(ReduceKind::Max, {1})
            .compare(CompareKind::GreaterEqual, 0.005 / static_cast<double>(classes));
    Term shares = before;
    for (int64_t own = 0; own < classes; ++own) {
      const Term step = (residual(shares) / diagonal).slice(1, own, own + 1);
      const Term is_own =
          index.unsqueeze({1}).compare(CompareKind::Equal, static_cast<double>(own));
      shares = is_own.select(shares + step, shares) / (step + 1);
    }
    return TripResult{.carried = {is_rough.select(shares, before)},
                      .go_on = is_rough.apply(op::Reduce{ReduceKind::Max})};
  };
  // The product passes a NaN on, which would otherwise end the loop with even shares.
  const Term even = diagonal * 0 + 1 / static_cast<double>(classes);
  const LoopInputs loop{.most_trips = index.scalar(100), .carried = {even}};
  return pairwise.with(pairwise.emitter().add_loop(loop, sweep)[0]).squeeze({2});
}

}  // namespace

Term squared_distances(Term left, Term right) {
  left = left.cast(kWide).with_rank(2);
  right = right.cast(kWide).with_rank(2);
  const Term squares = (left * left).reduce(ReduceKind::Sum, {1}) +
                       (right * right).reduce(ReduceKind::Sum, {1}, false);
  return (squares - dot_products(left, right) * 2).binary(BinaryKind::Maximum, 0);
}

void linear_classifier(SourceLayer& layer) {
  layer.accept("multi_class");  // It tells how the model was trained.
  const Classes classes(layer, "classlabels_ints");
  const PostTransform transform = read_post_transform(layer);
  const Term x = samples(layer).cast(DataType::Float32);
  if (classes.count() < 2) unsupported("a classifier of one class isn't implemented");
  const bool has_one_score =
      layer.reals("intercepts").size() == 1 || std::ssize(layer.reals("coefficients")) == x.size(1);
  if (classes.count() == 2 && has_one_score) {
    const Term score = linear_scores(layer, x, 1);
    return classes.output(score.at(0, 1).compare(CompareKind::Greater, 0),
                          scores_of_both(score, transform, 1));
  }
  const Term scores = linear_scores(layer, x, classes.count());
  classes.output(highest(scores), transformed(scores, transform));
}

void linear_regressor(SourceLayer& layer) {
  const Term x = samples(layer);
  const Term scores = linear_scores(layer, x.type() == kWide ? x : x.cast(DataType::Float32),
                                    layer.positive("targets", 1));
  layer.output(transformed(scores, read_post_transform(layer)).cast(DataType::Float32));
}

void svm_classifier(SourceLayer& layer) {
  const Classes classes(layer, "classlabels_ints");
  const PostTransform transform = read_post_transform(layer);
  Integers starts{0};
  for (const int64_t count : layer.integer_view("vectors_per_class")) {
    if (count < 0) invalid("vectors_per_class can't hold {}", count);
    starts.push_back(checked_add(starts.back(), count));
  }
  if (starts.back() == 0 || classes.count() < 2) {
    unsupported("it needs support vectors and two classes; export it as a LinearClassifier");
  }
  require_length("vectors_per_class", starts.size() - 1, classes.count());
  const Machines machines = read_machines(layer, starts);
  const auto per_machine = [&](std::string_view name) {
    return vector_attribute(layer, name, machines.weights.size(0), kWide);
  };
  const Term margins =
      dot_products(kernel_values(layer, starts.back()), machines.weights) + per_machine("rho");
  const Term wins = margins.compare(CompareKind::Greater, 0).cast(DataType::Float32);
  const Term winner =
      highest(against_each_other(wins, machines).reduce(ReduceKind::Sum, {2}, false));
  if (layer.reals("prob_a").empty() && layer.reals("prob_b").empty()) {
    return classes.output(winner, classes.count() == 2 ? scores_of_both(margins, transform, 0)
                                                       : transformed(margins, transform));
  }
  const Term shares = (margins * per_machine("prob_a") + per_machine("prob_b"))
                          .unary(UnaryKind::Negate)
                          .unary(UnaryKind::Sigmoid)
                          .unary(UnaryKind::Clamp, 1e-7F, 1 - 1e-7F);
  classes.output(winner, transformed(coupled(against_each_other(shares, machines)), transform));
}

void svm_regressor(SourceLayer& layer) {
  const int vectors = layer.bounded("n_supports", 0, 0, std::numeric_limits<int>::max());
  if (layer.reals("support_vectors").empty() != (vectors == 0)) {
    invalid("n_supports is {}, which doesn't fit its support vectors", vectors);
  }
  Term y = dot_products(kernel_values(layer, vectors),
                        matrix_attribute(layer, "coefficients", 1, kWide)) +
           vector_attribute(layer, "rho", 1, kWide);
  if (layer.flag("one_class"))
    y = y.compare(CompareKind::Greater, 0).select(y.scalar(1), y.scalar(-1));
  layer.output(transformed(y, read_post_transform(layer)).cast(DataType::Float32));
}

}  // namespace dunnock::onnx
