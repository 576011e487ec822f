// A pool reduces along depth, then height, then width, a row of outputs at a time. The first two
// run over whole contiguous rows whatever the channels, and a large window costs the sum of its
// sides. An image of one row or one column is a line, whose pieces threads share.

#include "backends/cpu/lines.hpp"
#include "backends/cpu/parallel.hpp"
#include "backends/cpu/reducer.hpp"
#include "ops/window.hpp"

namespace dunnock::cpu {
namespace {

/// The results in a piece of a line: as floats, half of a 32 KiB first-level cache.
constexpr int64_t kPieceResults = 4096;

/// The part of one output's window that is within the input, along one axis.
struct Reach {
  int64_t first = 0;
  int64_t taps = 0;
  /// What it brings to an average's divisor.
  int64_t counted = 0;
};

Reach reach_of(const ops::WindowAxis& axis, int64_t output, bool count_padding) {
  const int64_t start = output * axis.stride - axis.pad_before;
  const auto taps_before = [&](int64_t limit) {
    return std::min(divide_up(std::max<int64_t>(limit - start, 0), axis.dilation), axis.size);
  };
  const int64_t skipped = taps_before(0);
  const int64_t taps = taps_before(axis.input) - skipped;
  return {taps > 0 ? start + skipped * axis.dilation : 0, taps,
          count_padding ? taps_before(axis.input + axis.pad_after) : taps};
}

/// Neighbouring outputs whose windows differ only by the stride.
struct WindowRun {
  int64_t output = 0;
  int64_t count = 0;
  Reach reach{};
};

std::vector<WindowRun> runs_of(const ops::WindowAxis& axis, bool count_padding, int64_t longest) {
  std::vector<WindowRun> runs;
  for (int64_t output = 0; output < axis.output; ++output) {
    const Reach reach = reach_of(axis, output, count_padding);
    WindowRun* last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->count < longest && last->reach.taps == reach.taps &&
        last->reach.counted == reach.counted &&
        (reach.taps == 0 || reach.first == last->reach.first + last->count * axis.stride)) {
      ++last->count;
    } else {
      runs.push_back({output, 1, reach});
    }
  }
  return runs;
}

bool covers_input(const ops::WindowAxis& axis, bool count_padding) {
  const Reach reach = reach_of(axis, 0, count_padding);
  return axis.output == 1 && reach.taps == axis.input && reach.counted == axis.input;
}

bool is_line(const ops::WindowGeometry& geometry) {
  return is_single(geometry.depth) && is_single(geometry.height);
}

class RowPool {
 public:
  RowPool(const Job& job, const op::Pool& op, op::ReduceKind kind,
          const ops::WindowGeometry& geometry)
      : geometry_(geometry),
        count_padding_(op.count_padding),
        reducer_(job, kind,
                 checked_multiply(checked_multiply(geometry.depth.size, geometry.height.size),
                                  geometry.width.size),
                 op.rounding),
        channels_(geometry.input_channels),
        row_(geometry.width.input * channels_) {
    const auto bytes = [&](int64_t count) {
      return round_up(checked_multiply(count, reducer_.partial_size()), kAlignment);
    };
    const int64_t rows = std::min(geometry.height.size, geometry.height.input);
    const int64_t longest =
        is_line(geometry) ? divide_up(kPieceResults, channels_) : geometry.width.output;
    runs_ = runs_of(geometry.width, op.count_padding, longest);
    pieces_ = is_line(geometry) ? std::ssize(runs_) : 1;
    plane_offset_ = is_line(geometry) ? 0 : bytes(row_);
    result_offset_ = plane_offset_ + (has_depth() ? bytes(rows * row_) : 0);
    scratch_bytes_ = result_offset_ + bytes(longest * channels_);
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }
  /// Of each row.
  [[nodiscard]] int64_t pieces() const { return pieces_; }

  /// `piece` counts through the whole output.
  void run(const std::byte* input, std::byte* output, std::byte* scratch, int64_t piece) const {
    const int64_t index = piece / pieces_;
    const ops::WindowAxis& depth = geometry_.depth;
    const ops::WindowAxis& height = geometry_.height;
    const ops::WindowAxis& width = geometry_.width;
    const int64_t plane = index / height.output;
    const Reach deep = reach_of(depth, plane % depth.output, count_padding_);
    const Reach tall = reach_of(height, index % height.output, count_padding_);
    const int64_t first_row =
        (plane / depth.output * depth.input + deep.first) * height.input + tall.first;

    const std::byte* from = input + first_row * row_ * reducer_.source_size(true);
    bool reads_input = true;
    const auto reduce = [&](const StridedReduction& step, std::byte* to) {
      reducer_.function(reads_input)(step, from, to);
      from = to;
      reads_input = false;
    };
    // A stride that no second tap uses may be too large to multiply.
    const auto stride = [](int64_t taps, int64_t step, int64_t unit) {
      return taps > 1 ? step * unit : 0;
    };
    int64_t row_stride = stride(tall.taps, height.dilation, row_);
    if (has_depth()) {
      reduce({tall.taps, row_stride, deep.taps,
              stride(deep.taps, depth.dilation, height.input * row_), row_},
             scratch + plane_offset_);
      row_stride = row_;
    }
    if (tall.taps != 1) reduce({1, 0, tall.taps, row_stride, row_}, scratch);

    output += index * width.output * channels_ * reducer_.output_size();
    const std::span runs(runs_);
    for (const WindowRun& run : pieces_ == 1 ? runs : runs.subspan(piece % pieces_, 1)) {
      const int64_t taps = run.reach.taps;
      const int64_t count = run.count * channels_;
      StridedReduction step{run.count, taps > 0 ? stride(run.count, width.stride, channels_) : 0,
                            taps, stride(taps, width.dilation, channels_), channels_};
      if (width.stride == 1) step = {1, 0, taps, step.tap_stride, count};
      std::byte* to = output + run.output * channels_ * reducer_.output_size();
      std::byte* partials = reducer_.needs_finish() ? scratch + result_offset_ : to;
      reducer_.function(reads_input)(
          step, from + run.reach.first * channels_ * reducer_.source_size(reads_input), partials);
      if (reducer_.needs_finish()) {
        reducer_.finish(partials, to, count, deep.taps * tall.taps * taps,
                        std::max<int64_t>(deep.counted * tall.counted * run.reach.counted, 1));
      }
    }
  }

 private:
  [[nodiscard]] bool has_depth() const {
    const ops::WindowAxis& depth = geometry_.depth;
    return depth.size > 1 || depth.pad_before > 0 || depth.pad_after > 0;
  }

  ops::WindowGeometry geometry_;
  bool count_padding_;
  Reducer reducer_;
  std::vector<WindowRun> runs_;
  int64_t channels_;
  int64_t row_;
  int64_t pieces_ = 1;
  int64_t plane_offset_ = 0;
  int64_t result_offset_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

Stage pool_stage(const Job& job, const op::Pool& op) {
  ops::WindowGeometry geometry = ops::geometry_of(op, job.input().shape);
  if (is_single(geometry.depth) && is_single(geometry.width)) {
    geometry = turned(geometry);
  }
  const ops::WindowAxis& depth = geometry.depth;
  const ops::WindowAxis& height = geometry.height;
  const ops::WindowAxis& width = geometry.width;
  const auto kind = op.kind == op::PoolKind::Max ? op::ReduceKind::Max : op::ReduceKind::Mean;
  const int64_t pixels = depth.input * height.input * width.input;
  if (pixels > 0 && covers_input(depth, op.count_padding) &&
      covers_input(height, op.count_padding) && covers_input(width, op.count_padding)) {
    return {reduction_kernel(job, "global_pool", kind,
                             {geometry.batch, pixels, geometry.input_channels}, 0b010,
                             op.rounding)};
  }
  const RowPool pool(job, op, kind, geometry);
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double loads = real(depth.size) * real(height.size) * real(width.input) +
                       real(width.size) * real(width.output);
  const double cycles = loads * real(geometry.input_channels * element_size(job.input())) / 16;
  const Split split(geometry.batch * depth.output * height.output * pool.pieces(),
                    100 + cycles / real(pool.pieces()), job.threads());
  const auto run = [pool, split](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      for (int64_t piece = first; piece < end; ++piece) {
        pool.run(arguments.input<std::byte>(0), arguments.output<std::byte>(0),
                 arguments.scratch + thread * pool.scratch_bytes(), piece);
      }
    });
  };
  Stage stage{{job.name("pool"), run, checked_multiply(pool.scratch_bytes(), job.threads())}};
  if (is_line(geometry) || !is_single(depth) || depth.pad_after > 0) return stage;
  Tiling& tiling = stage.tiling.emplace(window_tiling(geometry, element_size(job.output())));
  tiling.cycles = (100 + cycles) / real(width.output);
  tiling.bind = [pool, row = width.output](const TileLimits&) -> TileKernel {
    const auto run_tile = [=](const Tile& tile) {
      for (int64_t pixel = 0; pixel < tile.pixels; pixel += row) {
        pool.run(static_cast<const std::byte*>(tile.inputs[0]), tile.output, tile.scratch,
                 (tile.first_pixel + pixel) / row);
      }
    };
    return {run_tile, pool.scratch_bytes()};
  };
  return stage;
}

}  // namespace dunnock::cpu
