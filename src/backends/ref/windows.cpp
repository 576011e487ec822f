#include "backends/ref/windows.hpp"

#include <algorithm>

#include "backends/ref/kernels.hpp"
#include "core/stopping.hpp"
#include "ops/quantized_reduction.hpp"
#include "ops/requantize.hpp"

namespace dunnock::ref {
namespace {

/// Extends a placement along the outer axes to one more axis.
void extend(const WindowPlace& outer, const ops::WindowAxis& axis, int64_t output,
            WindowPlace& inner) {
  const int64_t origin = output * axis.stride - axis.pad_before;
  const auto taps_before = [&](int64_t position) {
    return std::min(divide_up(std::max<int64_t>(position - origin, 0), axis.dilation), axis.size);
  };
  const int64_t first = taps_before(0);
  const int64_t last = taps_before(axis.input);
  inner.pixel = outer.pixel * axis.output + output;
  inner.padded_taps = outer.padded_taps * taps_before(axis.input + axis.pad_after);
  inner.taps.clear();
  for (const Tap& tap : outer.taps) {
    for (int64_t k = first; k < last; ++k) {
      inner.taps.push_back(
          {tap.index * axis.size + k, tap.pixel * axis.input + origin + k * axis.dilation});
    }
  }
}

void max_pool(const op::Pool& op, const ops::WindowGeometry& geometry, const KernelCall& call) {
  const int64_t channels = geometry.input_channels;
  const Integers ranks = ranks_of(call.view(0));
  Integers picks(call.count(), kNoElement);
  for_each_placement(geometry, [&](const WindowPlace& placement) {
    for (const Tap& tap : placement.taps) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        int64_t& best = picks[placement.pixel * channels + channel];
        const int64_t element = tap.pixel * channels + channel;
        if (best == kNoElement || ranks[element] > ranks[best]) best = element;
      }
    }
  });
  call.store_picked(picks);
  if (!op.indices) return;
  const int64_t pixels = geometry.depth.input * geometry.height.input * geometry.width.input;
  for (int64_t& pick : picks) {
    if (pick != kNoElement) pick = pick / channels % pixels;
  }
  write_integers(picks, call.outputs[1]);
}

/// Stores `finish(sum, count)` of each window of the values.
template <typename Values, typename Finish>
void average(const op::Pool& op, const ops::WindowGeometry& geometry, const KernelCall& call,
             const Values& values, Finish finish) {
  const int64_t channels = geometry.input_channels;
  Values averages(call.count());
  for_each_placement(geometry, [&](const WindowPlace& placement) {
    const int64_t count = op.count_padding ? placement.padded_taps : std::ssize(placement.taps);
    for (int64_t channel = 0; channel < channels; ++channel) {
      typename Values::value_type sum = 0;
      for (const Tap& tap : placement.taps) sum += values[tap.pixel * channels + channel];
      averages[placement.pixel * channels + channel] = finish(sum, std::max<int64_t>(count, 1));
    }
  });
  call.store(std::move(averages));
}

}  // namespace

void for_each_placement(const ops::WindowGeometry& geometry,
                        const std::function<void(const WindowPlace&)>& visit) {
  WindowPlace plane;
  WindowPlace row;
  WindowPlace point;
  for (int64_t image = 0; image < geometry.batch; ++image) {
    const WindowPlace whole{image, {{0, image}}, 1};
    for (int64_t z = 0; z < geometry.depth.output; ++z) {
      extend(whole, geometry.depth, z, plane);
      for (int64_t y = 0; y < geometry.height.output; ++y) {
        extend(plane, geometry.height, y, row);
        for (int64_t x = 0; x < geometry.width.output; ++x) {
          extend(row, geometry.width, x, point);
          stop_if_asked();
          visit(point);
        }
      }
    }
  }
}

void compute(const op::Pool& op, const KernelCall& call) {
  const ops::WindowGeometry geometry = ops::geometry_of(op, call.shape(0));
  if (op.kind == op::PoolKind::Max) return max_pool(op, geometry, call);
  if (!is_quantized(call.info(0))) {
    return average(op, geometry, call, call.reals(0),
                   [](double sum, int64_t count) { return sum / static_cast<double>(count); });
  }
  const ops::Encoding from = ops::encoding_of(call.info(0));
  const ops::Encoding to = ops::encoding_of(call.results[0]);
  Integers values = call.integers(0);
  for (int64_t& value : values) value -= from.zero_point;
  average(op, geometry, call, values, [&](int64_t sum, int64_t count) -> int64_t {
    if (op.rounding == op::Rounding::TiesAway) {
      return ops::divide_ties_away(checked_add(sum, checked_multiply(count, from.zero_point)),
                                   count);
    }
    return ops::requantize(sum, ops::mean_scale(from, to, count), to.zero_point, to.range);
  });
}

}  // namespace dunnock::ref
