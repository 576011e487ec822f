// Pools, and the operators that undo a window's walk.

#include <algorithm>

#include "formats/onnx/families.hpp"

namespace dunnock::onnx {
namespace {

using op::PoolKind;
using op::ReduceKind;

op::Pool read_pool(SourceLayer& layer, PoolKind kind) {
  op::Pool pool{.kind = kind, .size = layer.integers("kernel_shape"), .keep_first = true};
  if (pool.size.size() > 3) unsupported("only up to 3 spatial axes are implemented");
  pool.window = read_window(layer, static_cast<int>(pool.size.size()));
  // The other paddings fix the output's size by themselves.
  pool.ceil_mode = layer.flag("ceil_mode") && pool.window.padding == op::Padding::Explicit;
  return pool;
}

Term pool_input(Term x, const op::Pool& pool) {
  return x.with_rank(static_cast<int>(pool.size.size()) + 2).channels_last();
}

/// Multiplies the averages of `x` by the share of a window's taps that lie within the padded input.
/// That is all of them, unless the window is the larger of the two.
Term over_whole_windows(Term averages, Term x, const op::Pool& pool) {
  const op::Window& window = pool.window;
  if (window.padding != op::Padding::Explicit) return averages;
  Term share = averages.scalar(1);
  for (int axis = 0; axis < std::ssize(pool.size); ++axis) {
    const auto size = static_cast<double>(pool.size[axis]);
    const auto dilation = static_cast<double>(window.dilations[axis]);
    const auto pads = static_cast<double>(window.pads_before[axis] + window.pads_after[axis]);
    if (window.strides[axis] == 1 || pads >= (size - 1) * dilation) continue;
    const Term taps = ((x.dimension(1 + axis).reshape({}) + (pads + dilation - 1)) / dilation)
                          .binary(op::BinaryKind::Minimum, size);
    share = share * (taps.cast(share.type()) / size);
  }
  return share.number() == 1 ? averages : averages * share;
}

void average_pool(SourceLayer& layer) {
  op::Pool pool = read_pool(layer, PoolKind::Average);
  pool.count_padding = layer.flag("count_include_pad");
  layer.use_integers({0});
  const Term x = pool_input(layer.input(0), pool);
  const Term y = x.apply(pool, {}, layer.result());
  // Before opset 19, ONNX Runtime counts the overhang of a lone window too.
  const bool counts_overhang =
      pool.count_padding && !pool.ceil_mode && layer.opset() < 19 && !layer.runs_on_integers();
  layer.output((counts_overhang ? over_whole_windows(y, x, pool) : y).channels_first());
}

/// A row-major index into the spatial axes of `x`, as a column-major one.
Term column_major(Term index, Term x) {
  Term result = index.scalar(0);
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    result =
        result * x.dimension(axis) + index.binary(op::BinaryKind::Remainder, x.dimension(axis));
    index = index / x.dimension(axis);
  }
  return result;
}

void max_pool(SourceLayer& layer) {
  op::Pool pool = read_pool(layer, PoolKind::Max);
  pool.indices = layer.wants(1);
  const bool by_column = layer.flag("storage_order");
  const Term last = pool_input(layer.moved_input(), pool);
  const std::vector<Value> outputs = layer.emitter().add_all(pool, {last});
  layer.output(layer.term(outputs[0]).channels_first());
  if (!pool.indices) return;
  const Term x = last.channels_first();
  const Term index = layer.term(outputs[1]).channels_first();
  const Term image = x.count(0, 2).iota().reshape_to(x.dimensions(0, 2));
  layer.output(1, (image * x.count(2)).unsqueeze(integers_from(2, x.rank())) +
                      (by_column ? column_major(index, x) : index));
}

/// Opset 1 has the power as a float.
double read_power(SourceLayer& layer) {
  return layer.opset() < 2 ? layer.real("p", 2) : static_cast<double>(layer.integer("p", 2));
}

Term powers(Term x, double power) {
  return x.unary(op::UnaryKind::Abs).binary(op::BinaryKind::Power, power);
}

void lp_pool(SourceLayer& layer) {
  op::Pool pool = read_pool(layer, PoolKind::Average);
  pool.count_padding = true;
  int64_t taps = 1;
  for (size_t axis = 0; axis < pool.size.size(); ++axis) {
    taps = checked_multiply(taps, pool.size[axis]);
    if (!pool.ceil_mode) continue;
    // Overhang becomes padding, so that every average has the same divisor.
    int64_t& after = pool.window.pads_after[axis];
    const int64_t reach =
        checked_multiply(checked_add(pool.size[axis], -1), pool.window.dilations[axis]);
    after = std::min(after + pool.window.strides[axis] - 1, reach);
  }
  pool.ceil_mode = false;
  const double power = read_power(layer);
  const Term x = powers(pool_input(layer.input(0), pool), power);
  const Term sum = over_whole_windows(x.apply(pool), x, pool) * static_cast<double>(taps);
  layer.output(sum.binary(op::BinaryKind::Power, 1 / power).channels_first());
}

Term over_space(SourceLayer& layer, ReduceKind kind, Term x) {
  x = layer.ranked_if_declared(x, 0);
  if (!x.shape().has_rank()) {
    const Term axes = x.dimensions(2).dimension(0).iota() + 2;
    return x.apply(op::Reduce{kind, true}, {axes}, layer.result());
  }
  x = x.channels_last();
  return x
      .apply(op::Reduce{kind, true}, {layer.list(integers_from(1, x.rank() - 1))}, layer.result())
      .channels_first();
}

void global_average_pool(SourceLayer& layer) {
  layer.use_integers({0});
  layer.output(over_space(layer, ReduceKind::Mean, layer.input(0)));
}

void global_max_pool(SourceLayer& layer) {
  layer.output(over_space(layer, ReduceKind::Max, layer.moved_input()));
}

void global_lp_pool(SourceLayer& layer) {
  const double power = read_power(layer);
  const Term sum = over_space(layer, ReduceKind::Sum, powers(layer.input(0), power));
  layer.output(sum.binary(op::BinaryKind::Power, 1 / power));
}

Term total_pads(SourceLayer& layer, const op::Window& window) {
  return layer.list(window.pads_before) + layer.list(window.pads_after);
}

void max_unpool(SourceLayer& layer) {
  const Term x = layer.input(0);
  const Integers size = layer.integers("kernel_shape");
  const op::Window window = explicit_window(layer, static_cast<int>(size.size()));
  Term shape = layer.optional_input(2);
  if (!shape) {
    const Term grown = (x.dimensions(2) - 1) * layer.list(window.strides) + layer.list(size);
    shape = concatenate({x.dimensions(0, 2), grown - total_pads(layer, window)});
  }
  layer.output(x.scalar(0)
                   .broadcast_to(shape.reduce(ReduceKind::Product, {0}))
                   .apply(op::ScatterElements{}, {layer.input(1).reshape({-1}), x.reshape({-1})})
                   .reshape_to(shape));
}

void col_to_im(SourceLayer& layer) {
  const Term x = layer.input(0).with_rank(3);
  const Term block = layer.input(2);
  const int64_t axes = layer.input(1).fixed_size(0);
  if (axes > kMaxRank - 2) unsupported("only up to {} spatial axes are implemented", kMaxRank - 2);
  const op::Window window = explicit_window(layer, static_cast<int>(axes));
  const Term padded = layer.input(1) + total_pads(layer, window);
  // Where each tap of each block lands in the padded image, as [taps, blocks].
  Term places = layer.list({0}).reshape({1, 1});
  for (int axis = 0; axis < axes; ++axis) {
    const auto stride = static_cast<double>(window.strides[axis]);
    const auto dilation = static_cast<double>(window.dilations[axis]);
    const Term blocks = (padded.at(axis) - (block.at(axis) - 1) * dilation - 1) / stride + 1;
    const Term own = (block.at(axis).iota() * dilation).unsqueeze({1}) + blocks.iota() * stride;
    places = (places.unsqueeze({1, 3}) * padded.at(axis) + own.unsqueeze({0, 2})).flatten(2);
  }
  const Term columns =
      x.reshape_to(concatenate({x.dimension(0), layer.list({-1}), places.count()}));
  const Term planes = columns.dimensions(0, 2);
  const Term image =
      x.scalar(0)
          .broadcast_to(concatenate({planes, padded.reduce(ReduceKind::Product, {0})}))
          .apply(op::ScatterElements{2, op::ScatterKind::Add},
                 {places.reshape({-1}).broadcast_to(columns.dimensions()), columns})
          .reshape_to(concatenate({planes, padded}));
  const Term first = layer.list(window.pads_before);
  layer.output(image.apply(
      op::Slice{}, {first, first + layer.input(1), layer.list(integers_from(2, 2 + axes))}));
}

constexpr Lowering kPoolingLowerings[] = {
    {"AveragePool", average_pool, "Pool"},
    {"Col2Im", col_to_im, "ScatterElements"},
    {"GlobalAveragePool", global_average_pool, "Reduce"},
    {"GlobalLpPool", global_lp_pool, "Power, Reduce"},
    {"GlobalMaxPool", global_max_pool, "Reduce"},
    {"LpPool", lp_pool, "Power, Pool"},
    {"MaxPool", max_pool, "Pool"},
    {"MaxUnpool", max_unpool, "ScatterElements"},
};

}  // namespace

Family pooling_family() { return kPoolingLowerings; }

}  // namespace dunnock::onnx
