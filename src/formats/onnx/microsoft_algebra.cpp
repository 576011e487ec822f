// The operators of com.microsoft that are algorithms of their own, and no fusion of ONNX's.

#include "formats/onnx/microsoft.hpp"
#include "formats/onnx/ml/machine_learning.hpp"

namespace dunnock::onnx {
namespace {

using op::BinaryKind;
using op::CompareKind;
using op::UnaryKind;

/// Where the crops' rows (axis 0) or columns (axis 1) lie in the image, as [crops, samples].
Term crop_positions(Term boxes, Term last_pixel, Term count, int axis) {
  const Term start = boxes.slice(1, axis, axis + 1);
  const Term end = boxes.slice(1, axis + 2, axis + 3);
  const Term steps = count.cast(boxes.type()) - 1;
  const Term index = count.iota().cast(boxes.type());
  // The last is exact, so that a box that ends at the image's edge stays inside.
  const Term spread =
      index.compare(CompareKind::Equal, steps)
          .select(end * last_pixel,
                  start * last_pixel + index * ((end - start) * last_pixel / steps));
  return steps.compare(CompareKind::Greater, 0).select(spread, (start + end) * 0.5 * last_pixel);
}

int signal_axes(SourceLayer& layer) {
  if (!layer.flag("onesided", true) || layer.flag("normalized")) {
    unsupported("it is defined only as one-sided and not normalised");
  }
  return layer.bounded("signal_ndim", 1, 1, 3);
}

/// Transforms the complex signal's axes but the innermost.
Term over_outer_axes(Term x, int axes, bool inverse) {
  for (int axis = 1; axis < axes; ++axis) x = x.apply(op::Fourier{-2 - axis, inverse});
  return x;
}

}  // namespace

void crop_and_resize(SourceLayer& layer) {
  const Term image = layer.input(0).with_rank(4).channels_last();
  const Term boxes = layer.input(1).with_rank(2).cast(DataType::Float32);
  const Term batch = layer.input(2).cast(DataType::Int32).reshape({-1, 1, 1, 1});
  const Term size = layer.input(3).cast(DataType::Int64).reshape({2});
  // Each is [crops, rows, columns, 1], or broadcasts to that.
  std::vector<Term> positions;
  Term inside = layer.scalar(DataType::Bool, 1);
  for (const int axis : {0, 1}) {
    const Term last = image.dimension(1 + axis).cast(DataType::Float32) - 1;
    const Term at = crop_positions(boxes, last, size.at(axis), axis).unsqueeze({2 - axis, 3});
    const Term fits = at.compare(CompareKind::GreaterEqual, 0)
                          .binary(BinaryKind::And, at.compare(CompareKind::LessEqual, last));
    inside = inside.binary(BinaryKind::And, fits);
    positions.push_back(fits.select(at, at.scalar(0)));
  }
  const auto pixels = [&](Term row, Term column) {
    std::vector<Term> coordinates{batch, row.cast(DataType::Int32), column.cast(DataType::Int32)};
    for (Term& each : coordinates) each = each.broadcast_to(inside.dimensions());
    return image.apply(op::GatherNd{}, {concatenate(coordinates, 3).reshape({0, 0, 0, 3})});
  };
  const auto between = [&](Term position, const auto& value_at) {
    const Term low = position.unary(UnaryKind::Floor);
    const Term first = value_at(low);
    return first + (value_at(position.unary(UnaryKind::Ceil)) - first) *
                       (position - low).cast(first.type());
  };
  const auto along_row = [&](Term row) {
    return between(positions[1], [&](Term column) { return pixels(row, column); });
  };
  const Term y = layer.choice("mode", {"bilinear", "nearest"}) == 0
                     ? between(positions[0], along_row)
                     : pixels(positions[0] + 0.5, positions[1] + 0.5);
  layer.output(inside.select(y, y.scalar(layer.real("extrapolation_value", 0))).channels_first());
}

/// Gauss-Jordan elimination with partial pivoting, of all the matrices at once.
void matrix_inverse(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Term size = x.dimension(-1);
  const Term rows = size.iota();
  const Term matrices =
      x.cast(DataType::Float64).reshape_to(concatenate({x.count(0, -2), size, size})).with_rank(3);
  const Term identity = rows.unsqueeze({1})
                            .compare(CompareKind::Equal, rows)
                            .cast(matrices.type())
                            .broadcast_to(matrices.dimensions());
  const auto eliminate = [&](const Trip& trip) {
    const Term own = layer.term(trip.index);
    const Term is_own = rows.compare(CompareKind::Equal, own);
    Term both = layer.term(trip.carried[0]);
    const Term pivot = rows.compare(CompareKind::Less, own)
                           .select(both.scalar(-1), both.gather(own, 2).unary(UnaryKind::Abs))
                           .apply(op::ArgReduce{.axis = 1, .keep_dimensions = true});
    const Term order =
        is_own.select(pivot, rows.compare(CompareKind::Equal, pivot).select(own, rows));
    both = both.apply(op::Gather{1, 1}, {order});
    const Term column = both.gather(own.unsqueeze({0}), 2);
    const Term row = both.gather(own.unsqueeze({0}), 1) / column.gather(own.unsqueeze({0}), 1);
    return TripResult{.carried = {is_own.unsqueeze({1}).select(row, both - column * row)}};
  };
  const LoopInputs loop{.most_trips = size.reshape({}),
                        .carried = {concatenate({matrices, identity}, 2)}};
  const Term solved = layer.term(layer.emitter().add_loop(loop, eliminate)[0]);
  layer.output(solved.slice(2, size, size * 2).reshape_to(x.dimensions()).cast(x.type()));
}

void pairwise_distances(SourceLayer& layer) {
  const Term squares = squared_distances(layer.input(0), layer.input(1));
  const bool is_squared = layer.choice("metric", {"sqeuclidean", "euclidean"}) == 0;
  layer.output((is_squared ? squares : squares.unary(UnaryKind::Sqrt)).cast(layer.input(0).type()));
}

void real_fourier(SourceLayer& layer) {
  const Term half = layer.input(0).unsqueeze({-1}).apply(op::Fourier{.one_sided = true});
  layer.output(over_outer_axes(half, signal_axes(layer), false));
}

void inverse_real_fourier(SourceLayer& layer) {
  const Term half = over_outer_axes(layer.input(0), signal_axes(layer), true);
  // Each frequency between the first and the last stands for its mirror image too.
  const Term last = half.dimension(-2) - 1;
  const Term is_inner = (last + 1).iota().binary(BinaryKind::Remainder, last).cast(DataType::Bool);
  const Term weights = is_inner.select(half.scalar(2), half.scalar(1)).unsqueeze({1});
  layer.output(
      (half * weights).apply(op::Fourier{.inverse = true}, {(last * 2).reshape({})}).at(0, -1));
}

void complex_product(SourceLayer& layer, bool conjugate) {
  const Term left = layer.input(0);
  const Term real = layer.input(1).at(0, -1);
  const Term imaginary = layer.input(1).at(1, -1) * (conjugate ? -1 : 1);
  layer.output(stack({left.at(0, -1) * real - left.at(1, -1) * imaginary,
                      left.at(0, -1) * imaginary + left.at(1, -1) * real},
                     -1));
}

}  // namespace dunnock::onnx
