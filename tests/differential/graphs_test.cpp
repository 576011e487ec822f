// Random graphs, which bring nodes together in ways that nobody thought to write a test for.

#include <algorithm>
#include <numeric>

#include "core/types.hpp"
#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

using enum DataType;
using op::BinaryKind;

/// A graph is float or quantised throughout, since a float's last bit could flip a quantisation.
class GraphMaker {
 public:
  explicit GraphMaker(Sample& sample) : sample_(sample) {
    sample.tolerance = 1e-3;
    Shape shape{sample.pick<int64_t>({1, 2, kDynamic}), sample.integer(1, 6), sample.integer(1, 6),
                sample.chance(0.5) ? 2 * sample.integer(1, 6) : sample.channels(40)};
    if (sample.chance(0.1)) shape[1] = shape[2] = kDynamic;
    const DataType type = real_type(sample);
    sample.may_fall_back = type == Int16;
    values_.push_back(sample.input(sample.info(type, shape)));
  }

  void make() {
    for (int64_t count = sample_.integer(3, 16); count > 0; --count) {
      const Value x = sample_.chance(0.8) ? values_.back() : earlier();
      values_.push_back(step(x));
      if (sample_.chance(0.08)) sample_.output(values_.back());
    }
    sample_.output(values_.back());
  }

 private:
  Value step(Value x) {
    using G = GraphMaker;
    const auto chosen = sample_.pick<Value (G::*)(Value)>({&G::transpose,
                                                           &G::transpose,
                                                           &G::transpose,
                                                           &G::reshape,
                                                           &G::reshape,
                                                           &G::unary,
                                                           &G::combine,
                                                           &G::combine,
                                                           &G::scale,
                                                           &G::scale,
                                                           &G::window,
                                                           &G::window,
                                                           &G::window,
                                                           &G::matrix_product,
                                                           &G::reduce,
                                                           &G::slice,
                                                           &G::pad,
                                                           &G::split,
                                                           &G::resize,
                                                           &G::enlarge,
                                                           &G::gather,
                                                           &G::flat_product,
                                                           &G::normalize_or_select,
                                                           &G::branch,
                                                           &G::loop});
    return (this->*chosen)(x);
  }

  Value earlier() { return values_[sample_.integer(0, std::ssize(values_) - 1)]; }
  [[nodiscard]] TensorInfo info(Value x) const { return sample_.builder.info(x); }
  [[nodiscard]] int rank(Value x) const { return info(x).shape.rank(); }
  [[nodiscard]] bool may_grow(Value x) const {
    int64_t count = 1;
    for (const int64_t size : info(x).shape) count *= size == kDynamic ? 8 : size;
    return count < 3000;
  }

  Value transpose(Value x) {
    if (rank(x) != 4 || sample_.chance(0.3))
      return sample_.transpose(x, sample_.permutation(rank(x)));
    return sample_.transpose(x, sample_.pick<std::vector<int64_t>>({{0, 3, 1, 2}, {0, 2, 3, 1}}));
  }

  /// Merges two axes, splits one, or adds or removes one of size 1.
  Value reshape(Value x) {
    const Shape shape = info(x).shape;
    const int axis = sample_.axis(shape.rank());
    const Value axes = sample_.integers({axis});
    if (shape[axis] == 1 && shape.rank() > 2) return sample_.add(op::Squeeze{}, {x, axes});
    std::vector<int64_t> target(shape.begin(), shape.end());
    if (std::ranges::count(shape, kDynamic) > 1 || sample_.chance(0.2)) {
      return shape.rank() < 6 ? sample_.add(op::Unsqueeze{}, {x, axes}) : x;
    }
    if (shape[axis] % 2 == 0 && shape.rank() < 6 && sample_.chance(0.6)) {
      target[axis] /= 2;
      target.insert(target.begin() + axis + sample_.axis(2), 2);
    } else if (axis > 0 && shape.rank() > 2) {
      target[axis - 1] = std::max(target[axis - 1] * target[axis], kDynamic);
      target.erase(target.begin() + axis);
    }
    return sample_.reshape(x, target);
  }

  Value unary(Value x) {
    if (sample_.chance(0.2)) {
      return sample_.add(op::Softmax{sample_.signed_axis(rank(x))}, {x}, sample_.result_like(x, 1));
    }
    if (!is_quantized(info(x)) || sample_.chance(0.6)) return add_activation(sample_, x);
    const Value source = sample_.chance(0.7) ? sample_.add(op::Dequantize{}, {x}) : x;
    return sample_.add(op::Quantize{}, {source}, sample_.result_like(x));
  }

  /// With an earlier value that has x's shape, perhaps once it is transposed.
  Value partner(Value x) {
    const Shape shape = info(x).shape;
    for (int tries = 0; tries < 12 && shape.is_static(); ++tries) {
      const Value other = earlier();
      const Shape own = info(other).shape;
      if (other == x || !std::ranges::is_permutation(own, shape)) continue;
      std::vector<int64_t> order(shape.rank());
      std::iota(order.begin(), order.end(), 0);
      const auto is_size_of = [&](int64_t axis, int64_t size) { return own[int(axis)] == size; };
      while (!std::ranges::equal(order, shape, is_size_of)) std::ranges::next_permutation(order);
      return std::ranges::is_sorted(order) ? other : sample_.transpose(other, order);
    }
    return sample_.chance(0.5) ? x : unary(x);
  }

  Value combine(Value x) {
    using enum BinaryKind;
    Value other = partner(x);
    if (sample_.chance(0.3) && may_grow(x)) {
      if (is_quantized(info(x))) other = sample_.add(op::Quantize{}, {other}, info(x));
      return sample_.add(op::Concatenate{sample_.signed_axis(rank(x))}, {x, other});
    }
    if (sample_.chance(0.5)) std::swap(x, other);
    return sample_.add(op::Binary{sample_.pick({Add, Add, Subtract, Multiply, Maximum})},
                       {x, other}, sample_.result_like(x, 4));
  }

  Value scale(Value x) {
    using enum BinaryKind;
    Shape shape = info(x).shape;
    const int kept = sample_.chance(0.5) ? shape.rank() - 1 : sample_.axis(shape.rank());
    const bool keeps_all = sample_.chance(0.2);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == kDynamic || (axis != kept && !keeps_all)) shape[axis] = 1;
    }
    const TensorInfo own = sample_.info(info(x).type, stretchable(sample_, shape));
    Value other =
        sample_.chance(0.8) ? sample_.constant(own, 0.5, 1.5) : sample_.input(own, 0.5, 1.5);
    const BinaryKind kind = sample_.pick({Add, Add, Subtract, Multiply, Multiply, Divide, Minimum});
    if (kind != Divide && sample_.chance(0.3)) std::swap(x, other);
    return sample_.add(op::Binary{kind}, {x, other}, sample_.result_like(x, 3));
  }

  Value window(Value x) {
    const Shape shape = info(x).shape;
    if (shape.rank() != 4 || shape[3] == kDynamic || !may_grow(x)) return x;
    op::Window window{.padding = op::Padding::Same};
    if (sample_.chance(0.5)) {
      x = sample_.add(op::Pad{}, {x, sample_.pairs({0, 0, 1, 1, 2, sample_.axis(2), 0, 0})});
      if (sample_.chance(0.7)) window = {};
    }
    window.strides.assign(2, sample_.pick({1, 1, 2}));
    if (sample_.chance(0.3)) {
      const op::Pool pool{sample_.up_to(op::PoolKind::Average), {3, 3}, window};
      return sample_.add(pool, {x}, sample_.result_like(x));
    }
    const int64_t size = sample_.pick({1, 3});
    const int64_t groups = sample_.chance(0.3) ? shape[3] : 1;
    const int64_t outputs = groups > 1 || sample_.chance(0.5) ? shape[3] : sample_.integer(1, 12);
    return sample_.product(op::Convolution{window, groups}, x,
                           {outputs, size, size, shape[3] / groups});
  }

  Value matrix_product(Value x) {
    const int64_t depth = info(x).shape[-1];
    if (depth == kDynamic || !may_grow(x)) return x;
    const op::MatMul product{.transpose_right = sample_.chance(0.3)};
    Shape shape{depth, sample_.integer(1, 8)};
    if (product.transpose_right) std::swap(shape[0], shape[1]);
    const TensorInfo weights =
        sample_.weights_info(x, shape, product.transpose_right ? 0 : 1, depth, false);
    return sample_.add(product, {x, sample_.constant(weights, -0.4, 0.4)}, sample_.result_like(x));
  }

  Value reduce(Value x) {
    using enum op::ReduceKind;
    const op::Reduce reduce{sample_.pick({Mean, Max}), rank(x) < 4 || sample_.chance(0.6)};
    const Value axes = sample_.integers({sample_.signed_axis(rank(x)), sample_.axis(rank(x))});
    const Value result = sample_.add(reduce, {x, axes}, sample_.result_like(x));
    if (!reduce.keep_dimensions || sample_.chance(0.4)) return result;
    return sample_.add(op::Binary{BinaryKind::Subtract}, {x, result}, sample_.result_like(x));
  }

  Value slice(Value x) {
    const int axis = sample_.signed_axis(rank(x));
    const int64_t start = sample_.integer(0, std::max<int64_t>(info(x).shape[axis], 0) / 2);
    const int64_t step = sample_.pick({1, 1, 2, -1});
    return sample_.add(
        op::Slice{},
        {x, sample_.integers({start}),
         sample_.integers({step * sample_.pick({start + 2, start + 99}) - (step < 0 ? 9999 : 0)}),
         sample_.integers({axis}), sample_.integers({step})});
  }

  Value pad(Value x) {
    if (!may_grow(x)) return x;
    std::vector<int64_t> pads(2 * rank(x));
    for (int64_t& pad : pads) pad = sample_.chance(0.25) ? 1 : 0;
    return sample_.add(op::Pad{sample_.up_to(op::PadMode::Edge)}, {x, sample_.pairs(pads)});
  }

  Value split(Value x) {
    const int axis = sample_.signed_axis(rank(x));
    if (info(x).shape[axis] < 2) return x;
    const std::vector<Value> halves = sample_.builder.add_all(op::Split{axis, 2}, {x});
    values_.push_back(halves[0]);
    return halves[1];
  }

  Value resize(Value x) {
    if (!may_grow(x)) return x;
    const std::vector<int64_t> order = sample_.permutation(rank(x));
    const op::Resize resize{.axes = {static_cast<int>(order[0]), static_cast<int>(order[1])},
                            .interpolation = sample_.up_to(op::Interpolation::Linear)};
    const Value sizes = sample_.integers({sample_.integer(1, 7), sample_.integer(1, 7)});
    return sample_.add(resize, {x, sizes});
  }

  Value enlarge(Value x) {
    if (!may_grow(x)) return x;
    const int64_t channels = info(x).shape[-1];
    if (rank(x) != 4 || channels == kDynamic) {
      std::vector<int64_t> repeats(rank(x), 1);
      repeats[sample_.axis(rank(x))] = 2;
      return sample_.add(op::Tile{}, {x, sample_.integers(repeats)});
    }
    if (channels % 4 == 0 && sample_.chance(0.5)) {
      return sample_.add(op::DepthToSpace{2, sample_.chance(0.5)}, {x});
    }
    const int64_t size = sample_.integer(2, 3);
    return sample_.product(
        op::TransposedConvolution{{.strides = {2, 2}, .padding = op::Padding::Same}}, x,
        {sample_.channels(9), size, size, channels});
  }

  Value gather(Value x) {
    const int axis = sample_.signed_axis(rank(x));
    const auto size = static_cast<double>(std::max<int64_t>(info(x).shape[axis], 1));
    const Value indices = sample_.operand({Int32, {sample_.integer(1, 4)}}, -size, size - 1);
    return sample_.add(op::Gather{axis}, {x, indices});
  }

  /// A layer on rows, which get their shape back by arithmetic, as exporters write it.
  Value flat_product(Value x) {
    const int64_t depth = info(x).shape[-1];
    if (depth == kDynamic || depth > 100) return x;
    const Value rows =
        sample_.product(op::FullyConnected{}, sample_.reshape(x, {-1, depth}), {depth, depth});
    return sample_.add(op::Reshape{}, {rows, sample_.add(op::ShapeOf{}, {x})});
  }

  /// Only integers are compared, since a float's last bit could flip the choice.
  Value normalize_or_select(Value x) {
    if (!is_quantized(info(x))) {
      return sample_.add(op::LayerNormalization{-1, 0.1F, sample_.chance(0.7)}, {x});
    }
    const Value other = sample_.add(op::Quantize{}, {partner(x)}, info(x));
    const op::Compare compare{sample_.up_to(op::CompareKind::GreaterEqual)};
    return sample_.add(op::Select{}, {sample_.add(compare, {x, other}), x, other});
  }

  /// A few nodes for a body, whose result has the type and shape of x.
  Value body(Value x) {
    Value y = sample_.chance(0.5) ? scale(x) : unary(x);
    if (sample_.chance(0.5)) {
      y = sample_.add(op::Binary{BinaryKind::Subtract}, {y, x}, sample_.result_like(x));
    }
    return is_quantized(info(x)) ? sample_.add(op::Quantize{}, {y}, info(x)) : y;
  }

  Value branch(Value x) {
    const auto either = [&] { return std::vector{sample_.chance(0.2) ? x : body(x)}; };
    return sample_.builder.add_if(sample_.operand({Bool, {}}), either, either)[0];
  }

  /// Carries x for a few trips, perhaps none, or else works on each of its slices.
  Value loop(Value x) {
    if (sample_.chance(0.5)) {
      const LoopInputs inputs{.most_trips = sample_.operand({Int64, {}}, 0, 3), .carried = {x}};
      return sample_.builder.add_loop(
          inputs, [&](const Trip& trip) { return TripResult{{body(trip.carried[0])}}; })[0];
    }
    const LoopInputs inputs{.scanned = {x}, .reverse = sample_.chance(0.3)};
    return sample_.builder.add_loop(inputs, [&](const Trip& trip) {
      return TripResult{{}, {body(trip.slices[0])}};
    })[0];
  }

  Sample& sample_;
  std::vector<Value> values_;
};

TEST(RandomGraphs, KeepTheirResultsThroughThePasses) {
  compare_optimized(600, "", [](Sample& sample) { GraphMaker(sample).make(); });
}

TEST(RandomGraphs, AgreeOnEveryBackEnd) {
  compare_backends(250, [](Sample& sample) {
    GraphMaker(sample).make();
    sample.optimize = sample.chance(0.7);
  });
}

}  // namespace
}  // namespace dunnock::testing
