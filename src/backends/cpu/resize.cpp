#include "ops/resize.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "backends/cpu/families.hpp"
#include "backends/cpu/half_tensors.hpp"
#include "backends/cpu/kernels/copy.hpp"
#include "backends/cpu/kernels/rows.hpp"
#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {
namespace {

/// Resizes two axes of [outer, height, middle, width, inner]. A line is all that is within one
/// index of the height. Either axis may be an identity.
struct ResizePlane {
  int64_t outer = 1;
  int64_t middle = 1;
  int64_t inner = 1;
  int64_t height = 1;
  int64_t width = 1;
  ops::ResizeAxis down{};
  ops::ResizeAxis across{};

  [[nodiscard]] int64_t output_height() const { return std::ssize(down.indices) / down.taps; }
  [[nodiscard]] int64_t output_width() const { return std::ssize(across.indices) / across.taps; }
  [[nodiscard]] int64_t line() const { return middle * width * inner; }
  [[nodiscard]] int64_t output_line() const { return middle * output_width() * inner; }
  [[nodiscard]] int64_t output_lines() const { return outer * output_height(); }
  /// The input line that a tap of an output line reads, counting through the whole tensor.
  [[nodiscard]] int64_t source(int64_t line, int64_t tap) const {
    return line / output_height() * height + down.indices[line % output_height() * down.taps + tap];
  }
};

/// For an axis of size 1.
ops::ResizeAxis identity_axis(bool linear) {
  if (linear) return {0, 2, {0, 0}, {0.5, 0.5}};
  return {0, 1, {0}, {1}};
}

/// A linear tap with no weight would still pass on a NaN or an infinity. So where an output lies on
/// an input, both of its taps take half of that.
void share_whole_weights(ops::ResizeAxis& axis) {
  for (size_t tap = 0; tap < axis.weights.size(); ++tap) {
    if (axis.weights[tap] != 0) continue;
    axis.indices[tap] = axis.indices[tap ^ 1];
    axis.weights[tap] = axis.weights[tap ^ 1] = axis.weights[tap ^ 1] / 2;
  }
}

/// At least one, which together resize all the axes.
std::vector<ResizePlane> planes_of(Shape shape, std::vector<ops::ResizeAxis> axes, bool linear) {
  std::vector<ResizePlane> planes;
  do {
    ResizePlane plane{.down = identity_axis(linear), .across = identity_axis(linear)};
    // Innermost first, since that is the dearer one and most resizes grow.
    const auto take = [&](ops::ResizeAxis& into) {
      into = std::move(axes.back());
      axes.pop_back();
      return std::exchange(shape[into.axis], std::ssize(into.indices) / into.taps);
    };
    int within = 0;
    if (!axes.empty()) {
      plane.width = take(plane.across);
      within = plane.across.axis + 1;
      plane.outer = product(shape, 0, plane.across.axis);
    }
    plane.inner = product(shape, within, shape.rank());
    if (!axes.empty()) {
      plane.height = take(plane.down);
      plane.middle = product(shape, plane.down.axis + 1, plane.across.axis);
      plane.outer = product(shape, 0, plane.down.axis);
    }
    // Growing before another axis shrinks may give more elements than either end has.
    (void)shape.element_count();
    planes.push_back(std::move(plane));
  } while (!axes.empty());
  return planes;
}

/// Fills some of a plane's output lines, with `scratch_bytes` to itself.
struct LineFiller {
  std::function<void(const std::byte* from, std::byte* to, std::byte* scratch, int64_t first,
                     int64_t end)>
      run;
  int64_t scratch_bytes = 0;
};

/// The last filler changes the encoding, if the output has its own.
LineFiller nearest(const Job& job, const ResizePlane& plane, bool is_last) {
  const TensorInfo& input = job.input();
  const TensorInfo& output = is_last ? job.output() : input;
  const bool rescales = !same_encoding(input, output);
  const int64_t unit = plane.inner * element_size(input);
  const int64_t width = plane.output_width();
  const int64_t line_bytes = plane.output_line() * element_size(output);
  const Stored source = rescales ? stored_of(input) : Stored{};
  const Stored result = rescales ? stored_of(output) : Stored{};
  const float ratio =
      rescales ? ops::scale_ratio(ops::encoding_of(input), ops::encoding_of(output)) : 1;
  const GatherFunction gather = kernels<CopyKernels>(job.isa).choose_gather(unit);
  const auto rescale = kernels<QuantizedKernels>(job.isa).rescale;
  const auto run = [=](const std::byte* from, std::byte* to, std::byte* scratch, int64_t first,
                       int64_t end) {
    int64_t previous = -1;
    for (int64_t line = first; line < end; ++line) {
      std::byte* target = to + line * line_bytes;
      const int64_t row = plane.source(line, 0);
      if (std::exchange(previous, row) == row) {
        std::memcpy(target, target - line_bytes, line_bytes);
        continue;
      }
      std::byte* picked = rescales ? scratch : target;
      for (int64_t middle = 0; middle < plane.middle; ++middle) {
        gather(from + (row * plane.middle + middle) * plane.width * unit,
               plane.across.indices.data(), width, unit, picked + middle * width * unit);
      }
      if (rescales) {
        rescale(source, picked, ratio, op::Rounding::TiesToEven, result, target,
                plane.output_line());
      }
    }
  };
  return {run, rescales ? plane.middle * width * unit : 0};
}

/// Input lines are stretched across into two buffers, and each output line blends those. Quantised
/// lines are stretched in float32 too, which holds their 20 bits exactly. `rows` has the kernels
/// for lines of `Real`.
template <typename Real, typename Kernels>
LineFiller linear(const Job& job, const ResizePlane& plane, const Kernels& rows) {
  const auto& integers = kernels<QuantizedKernels>(job.isa);
  const bool quantized = is_quantized(job.input());
  std::vector<float> across(plane.across.weights.begin(), plane.across.weights.end());
  const std::vector<float> down(plane.down.weights.begin(), plane.down.weights.end());
  std::vector<int32_t> fixed_down;
  Stored source;
  Stored result;
  float scale = 1;
  if (quantized) {
    const std::vector<int32_t> fixed = ops::fixed_point_weights(plane.across);
    across.assign(fixed.begin(), fixed.end());
    fixed_down = ops::fixed_point_weights(plane.down);
    source = stored_of(job.input());
    result = stored_of(job.output());
    scale = ops::resize_scale(ops::encoding_of(job.input()), ops::encoding_of(job.output()), 2);
  }
  const int64_t count = plane.output_line();
  const int64_t width = plane.output_width();
  const int64_t slot_size = round_up(count, kAlignment / sizeof(Real));
  const int64_t line_bytes = count * element_size(job.output());

  const auto run = [=, &rows, &integers](const std::byte* from, std::byte* to, std::byte* scratch,
                                         int64_t first, int64_t end) {
    auto* slots = reinterpret_cast<Real*>(scratch);
    std::array<int64_t, 2> held{-1, -1};
    const auto stretched = [&](int64_t row, int64_t keep) {
      const int slot = held[0] == row || (held[1] != row && held[0] != keep) ? 0 : 1;
      Real* target = slots + slot * slot_size;
      if (std::exchange(held[slot], row) == row) return target;
      const Real* line = slots + 2 * slot_size;
      if (quantized) {
        integers.dequantize(source, from + row * plane.line(), 1,
                            reinterpret_cast<float*>(slots + 2 * slot_size), plane.line());
      } else {
        line = reinterpret_cast<const Real*>(from) + row * plane.line();
      }
      for (int64_t middle = 0; middle < plane.middle; ++middle) {
        rows.interpolate(line + middle * plane.width * plane.inner, plane.across.indices.data(),
                         across.data(), target + middle * width * plane.inner, width, plane.inner);
      }
      return target;
    };
    for (int64_t line = first; line < end; ++line) {
      const int64_t upper = plane.source(line, 0);
      const int64_t lower = plane.source(line, 1);
      const std::array<const Real*, 2> pair{stretched(upper, lower), stretched(lower, upper)};
      const int64_t weight = line % plane.output_height() * 2;
      std::byte* target = to + line * line_bytes;
      if (!quantized) {
        rows.blend(pair.data(), &down[weight], reinterpret_cast<Real*>(target), count);
      } else if constexpr (std::is_same_v<Real, float>) {
        integers.blend(pair.data(), &fixed_down[weight], scale, result, target, count);
      }
    }
  };
  return {run, checked_multiply(2 * slot_size + (quantized ? plane.line() : 0), sizeof(Real))};
}

}  // namespace

Stage resize_stage(const Job& job, const op::Resize& op) {
  const bool is_linear = op.interpolation == op::Interpolation::Linear;
  std::vector<ops::ResizeAxis> axes =
      ops::resize_axes(op, job.known.operands(job.node), job.output().shape);
  if (axes.empty() && same_encoding(job.input(), job.output())) {
    return {{.name = "view", .view_offsets = {0}}};
  }
  if (is_linear) std::ranges::for_each(axes, share_whole_weights);
  const std::vector<ResizePlane> planes = planes_of(job.input().shape, std::move(axes), is_linear);
  std::vector<LineFiller> fillers;
  std::vector<Split> splits;
  // The scratch has room for each thread, then two halves that fillers write to in turn.
  int64_t thread_bytes = 0;
  int64_t half = 0;
  for (const ResizePlane& plane : planes) {
    const bool is_last = &plane == &planes.back();
    fillers.push_back(!is_linear ? nearest(job, plane, is_last)
                      : is_half_tensor(job.input())
                          ? linear<uint16_t>(job, plane, half_tensor_kernels())
                          : linear<float>(job, plane, kernels<RowKernels>(job.isa)));
    splits.emplace_back(plane.output_lines(), 50 + static_cast<double>(plane.output_line()) / 2,
                        job.threads());
    thread_bytes = std::max(thread_bytes, round_up(fillers.back().scratch_bytes, kAlignment));
    const int64_t bytes =
        checked_multiply(plane.output_lines() * plane.output_line(), element_size(job.input()));
    if (!is_last) half = std::max(half, round_up(bytes, kAlignment));
  }
  const int64_t shared = checked_multiply(thread_bytes, job.threads());
  const auto run = [=](const Arguments& arguments) {
    const auto* from = arguments.input<std::byte>(0);
    for (size_t index = 0; index < fillers.size(); ++index) {
      std::byte* to = index + 1 == fillers.size() ? arguments.output<std::byte>(0)
                                                  : arguments.scratch + shared + index % 2 * half;
      splits[index].run(arguments.team, [&](int64_t first, int64_t end, int thread) {
        fillers[index].run(from, to, arguments.scratch + thread * thread_bytes, first, end);
      });
      from = to;
    }
  };
  Stage stage{{job.name(is_linear ? "resize_linear" : "resize_nearest"), run,
               checked_add(shared, checked_multiply(half, 2))}};
  if (planes.size() > 1) return stage;
  Tiling& tiling = stage.tiling.emplace(tiling_of(job.output()));
  tiling.row = planes[0].output_line() / tiling.columns;
  tiling.cycles = static_cast<double>(tiling.columns) / 2;
  tiling.bind = [filler = fillers[0], row = tiling.row](const TileLimits&) -> TileKernel {
    const auto run_tile = [=](const Tile& tile) {
      filler.run(static_cast<const std::byte*>(tile.inputs[0]), tile.output, tile.scratch,
                 tile.first_pixel / row, (tile.first_pixel + tile.pixels) / row);
    };
    return {run_tile, filler.scratch_bytes};
  };
  return stage;
}

}  // namespace dunnock::cpu
