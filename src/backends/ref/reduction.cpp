#include "ops/reduction.hpp"

#include <algorithm>
#include <numeric>

#include "backends/ref/kernels.hpp"
#include "ops/integers.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ref {
namespace {

using op::ReduceKind;

/// For each input element, the output element that it goes into.
Integers targets_of(const op::Reduce& op, const KernelCall& call) {
  const uint32_t mask = ops::reduced_axes(op, call.inputs);
  Shape kept = call.shape(0);
  for (int axis = 0; axis < kept.rank(); ++axis) {
    if ((mask >> axis & 1) != 0) kept[axis] = 1;
  }
  return broadcast_indices(kept, call.shape(0));
}

void reduce_extremes(const KernelCall& call, const Integers& targets, bool largest) {
  const Integers ranks = ranks_of(call.view(0), largest);
  Integers picks(call.count(), kNoElement);
  for (int64_t i = 0; i < std::ssize(ranks); ++i) {
    int64_t& best = picks[targets[i]];
    if (best == kNoElement || ranks[i] > ranks[best]) best = i;
  }
  call.store_picked(picks, largest);
}

/// The products, or else the sums.
template <typename Total, typename Values>
std::vector<Total> totals_of(const KernelCall& call, const Values& values, const Integers& targets,
                             bool multiplies) {
  std::vector<Total> totals(call.count(), multiplies ? 1 : 0);
  for (size_t i = 0; i < values.size(); ++i) {
    Total& total = totals[targets[i]];
    total = multiplies ? total * values[i] : total + values[i];
  }
  return totals;
}

template <typename Total, typename Values>
Values running_sums(const op::CumulativeSum& op, const Lines& lines, Values values) {
  for (int64_t line = 0; line < lines.count; ++line) {
    Total sum = 0;
    for (int64_t step = 0; step < lines.length; ++step) {
      auto& value = values[lines.index(line, op.reverse ? lines.length - 1 - step : step)];
      const Total before = sum;
      sum += value;
      value = op.exclusive ? before : sum;
    }
  }
  return values;
}

}  // namespace

void compute(const op::Reduce& op, const KernelCall& call) {
  const TensorInfo& x = call.info(0);
  const Integers targets = targets_of(op, call);
  if (op.kind == ReduceKind::Max || op.kind == ReduceKind::Min) {
    return reduce_extremes(call, targets, op.kind == ReduceKind::Max);
  }
  const int64_t count = std::ssize(targets) / call.count();
  const int64_t divisor = op.kind == ReduceKind::Mean ? count : 1;
  const bool multiplies = op.kind == ReduceKind::Product;
  if (is_float(x.type) || (is_quantized(x) && multiplies)) {
    Reals totals = totals_of<double>(call, call.reals(0), targets, multiplies);
    for (double& total : totals) total /= static_cast<double>(divisor);
    return call.store(std::move(totals));
  }
  const auto wrapped = totals_of<uint64_t>(call, call.integers(0), targets, multiplies);
  Integers totals(wrapped.begin(), wrapped.end());
  if (is_quantized(x)) {
    const ops::Encoding from = ops::encoding_of(x);
    const ops::Encoding to = ops::encoding_of(call.results[0]);
    const float scale =
        op.kind == ReduceKind::Mean ? ops::mean_scale(from, to, count) : ops::scale_ratio(from, to);
    for (int64_t& total : totals) {
      total = ops::requantize(total - count * from.zero_point, scale, to.zero_point, to.range);
    }
  } else {
    for (int64_t& total : totals)
      total = ops::integer_binary(op::BinaryKind::Divide, x.type, total, divisor);
  }
  call.store(totals);
}

void compute(const op::ArgReduce& op, const KernelCall& call) {
  const Lines lines(call.shape(0), op.axis);
  const Integers ranks = ranks_of(call.view(0), op.largest);
  Integers positions(lines.count);
  for (int64_t line = 0; line < lines.count; ++line) {
    for (int64_t position = 1; position < lines.length; ++position) {
      const int64_t rank = ranks[lines.index(line, position)];
      const int64_t best = ranks[lines.index(line, positions[line])];
      if (rank > best || (rank == best && op.last_of_equals)) positions[line] = position;
    }
  }
  call.store(positions);
}

void compute(const op::CumulativeSum& op, const KernelCall& call) {
  const Lines lines(call.shape(0), static_cast<int>(call.integers(1).front()));
  if (is_real(call.info(0))) return call.store(running_sums<double>(op, lines, call.reals(0)));
  call.store(running_sums<uint64_t>(op, lines, call.integers(0)));
}

void compute(const op::TopK& op, const KernelCall& call) {
  const Lines lines(call.shape(0), op.axis);
  const Lines kept(call.result_shape(), op.axis);
  const Integers ranks = ranks_of(call.view(0));
  Integers picks(call.count());
  Integers positions(call.count());
  Integers order(lines.length);
  for (int64_t line = 0; line < lines.count; ++line) {
    std::iota(order.begin(), order.end(), 0);
    std::partial_sort(order.begin(), order.begin() + kept.length, order.end(),
                      [&](int64_t a, int64_t b) {
                        const int64_t first = ranks[lines.index(line, a)];
                        const int64_t second = ranks[lines.index(line, b)];
                        return first == second ? a < b : (first > second) == op.largest;
                      });
    for (int64_t place = 0; place < kept.length; ++place) {
      positions[kept.index(line, place)] = order[place];
      picks[kept.index(line, place)] = lines.index(line, order[place]);
    }
  }
  call.store_picked(picks);
  write_integers(positions, call.outputs[1]);
}

}  // namespace dunnock::ref
