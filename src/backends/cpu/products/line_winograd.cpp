#include "backends/cpu/products/line_winograd.hpp"

#include <array>
#include <cmath>

#include "backends/cpu/kernels/line_winograd.hpp"
#include "backends/cpu/lines.hpp"
#include "backends/cpu/products/winograd_layer.hpp"
#include "backends/cpu/stages/blocking.hpp"
#include "core/errors.hpp"

namespace dunnock::cpu {
namespace {

constexpr int64_t kMostLineTaps = 16;

/// A tile spans 4 dilations, and threads share out such spans. With fewer than these, the weights
/// are fetched for too little work. All three figures are empirical.
bool is_long_enough(int64_t pixels, int64_t dilation) {
  return dilation <= 32 && pixels >= std::max<int64_t>(6 * kLineOutputs * dilation, 48);
}

/// What a tap of a group of so many brings to a point.
float tap_factor(int64_t points, int64_t point, int64_t tap) {
  if (point == points - 1) return tap == points - kLineOutputs ? 1 : 0;
  double factor = std::pow(kLinePoints[point], tap);
  for (int64_t other = 0; other + 1 < points; ++other) {
    if (other != point) factor /= kLinePoints[point] - kLinePoints[other];
  }
  return static_cast<float>(factor);
}

class LineRunner {
 public:
  LineRunner(const DenseLayer& layer, const ops::WindowAxis& axis, int64_t band)
      : weights_(*layer.weights),
        line_(*weights_.line),
        axis_(axis),
        finisher_(layer.finisher()),
        measure_(kernels<LineWinogradKernels>(layer.isa).measure),
        kernel_(kernels<LineWinogradKernels>(layer.isa).forms[line_.points - kFewestLinePoints]),
        channels_(line_.layout.length),
        band_(band),
        chunk_(winograd_chunk(line_.layout)),
        zeros_(channels_) {
    const int64_t tiles = band / kLineOutputs;
    left_stride_ = point_stride(4 * (tiles + extra_tiles()) * channels_) / 4;
    sums_stride_ = point_stride(4 * tiles * chunk_) / 4;
    scratch_.add(4 * line_.points * left_stride_);
    sums_offset_ = scratch_.add(4 * line_.points * sums_stride_ + kAlignment);
    energies_offset_ = scratch_.add(4 * (band + span() + 3));
    for (int64_t group = 0; group < line_.layout.strips; ++group) {
      strips_.push_back(4 * group * axis.dilation * channels_);
    }
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Tile& whole) const {
    for_each_band(
        whole.pixels, band_, kLineOutputs * axis_.dilation, [&](int64_t first, int64_t count) {
          Tile tile = whole;
          tile.first_pixel += first;
          tile.pixels = count;
          const OutputRegion region = finisher_.region(tile);
          finisher_.produce(region, nullptr, [&](const Results& results) { run(tile, results); });
        });
  }

 private:
  /// The inputs that some outputs read, with their padding.
  struct Inputs {
    /// Those from `first` up to `end` are real, and start here.
    const float* data;
    int64_t first;
    int64_t end;
  };

  [[nodiscard]] int64_t extra_tiles() const { return (line_.layout.strips - 1) * axis_.dilation; }
  /// A tile spans a few more pixels than its windows, unless its last group is whole. Their
  /// products cancel, but for rounding, so they are read wherever a band ends.
  [[nodiscard]] int64_t span() const { return line_.spanned_taps() * axis_.dilation; }

  void run(const Tile& tile, const Results& results) const {
    const int64_t top = tile.first_pixel % axis_.output - axis_.pad_before;
    const int64_t tiles = round_up(tile.pixels, kLineOutputs * axis_.dilation) / kLineOutputs;
    const int64_t reach = tiles * kLineOutputs + span();
    Inputs inputs{nullptr, std::clamp<int64_t>(-top, 0, reach), 0};
    inputs.end = std::clamp(axis_.input - top, inputs.first, reach);
    if (inputs.end > inputs.first) {
      inputs.data =
          static_cast<const float*>(tile.inputs[0]) +
          (tile.first_pixel / axis_.output * axis_.input + top + inputs.first) * channels_;
    }
    auto* left = reinterpret_cast<float*>(tile.scratch);
    auto* sums = reinterpret_cast<float*>(tile.scratch + sums_offset_);
    kernel_.transform_input({tiles + extra_tiles(), axis_.dilation, inputs.first, inputs.end,
                             channels_, left, channels_, left_stride_},
                            inputs.data, zeros_.data());
    const PanelLayout& layout = line_.layout;
    for (int64_t column = 0; column < tile.columns; column += chunk_) {
      const int64_t columns = std::min(chunk_, tile.columns - column);
      // Whole panels are stored, which spares the kernel its edge.
      Product product = layout.product(line_.panels.data(), tile.first_column + column,
                                       round_up(columns, layout.panel_columns()));
      product.rows = tiles;
      product.row_stride = 4 * channels_;
      product.strip_offsets = strips_.data();
      product.strips = layout.strips;
      product.results.stride = chunk_;
      for (int64_t point = 0; point < line_.points; ++point, product.right = product.next) {
        product.left = reinterpret_cast<const std::byte*>(left + point * left_stride_);
        product.results.data = sums + point * sums_stride_;
        product.next = product.right + layout.bytes();
        layout.kernel->multiply(product);
      }
      kernel_.transform_output(
          {tiles, axis_.dilation, 0, tile.pixels, columns, sums, chunk_, sums_stride_},
          shifted(results, column));
    }
    mend(tile, inputs, reach, results);
  }

  /// A tile leaves each output with rounding errors from all of its pixels. So, as in two
  /// dimensions, an output whose own window has too little of their energy is summed directly.
  void mend(const Tile& tile, const Inputs& inputs, int64_t reach, const Results& results) const {
    auto* energies = reinterpret_cast<float*>(tile.scratch + energies_offset_);
    measure_(inputs.data, inputs.end - inputs.first, channels_, energies + inputs.first);
    std::fill_n(energies, inputs.first, 0);
    std::fill(energies + inputs.end, energies + reach, 0);
    const int64_t dilation = axis_.dilation;
    const int64_t taps = axis_.size;
    for (int64_t row = 0; row < tile.pixels; row += kLineOutputs * dilation) {
      for (int64_t start = row; start < row + dilation; ++start) {
        const auto sum = [&](int64_t first, int64_t end) {
          float total = 0;
          for (int64_t i = first; i < end; ++i) total += energies[start + i * dilation];
          return total;
        };
        // Every window has these, which mostly settle it.
        const float shared = sum(kLineOutputs - 1, taps);
        const float total =
            shared + sum(0, kLineOutputs - 1) + sum(taps, kLineOutputs + line_.spanned_taps());
        const float least =
            total >= kLeastEnergy && std::isfinite(total) ? total / kMostEnergyRatio : NAN;
        if (shared >= least) continue;
        for (int64_t i = 0; i < kLineOutputs && start + i * dilation < tile.pixels; ++i) {
          if (!(sum(i, i + taps) >= least))
            sum_directly(tile, inputs, start + i * dilation, results);
        }
      }
    }
  }

  void sum_directly(const Tile& tile, const Inputs& inputs, int64_t pixel,
                    const Results& results) const {
    // The padding is apart from the input, so the strips are placed by their addresses.
    const auto address = [](const float* of) { return reinterpret_cast<intptr_t>(of); };
    std::array<int64_t, kMostLineTaps> strips{};
    for (int64_t tap = 0; tap < axis_.size; ++tap) {
      const int64_t place = pixel + tap * axis_.dilation;
      if (place < inputs.first || place >= inputs.end) continue;
      strips[tap] =
          address(inputs.data + (place - inputs.first) * channels_) - address(zeros_.data());
    }
    Product product =
        weights_.layout.product(weights_.panels.data(), tile.first_column, tile.columns);
    product.left = reinterpret_cast<const std::byte*>(zeros_.data());
    product.rows = 1;
    product.strip_offsets = strips.data();
    product.strips = axis_.size;
    product.words = channels_;
    product.results = results;
    product.results.data = static_cast<float*>(results.data) + pixel * results.stride;
    if (results.residual != nullptr) product.results.residual += pixel * results.stride;
    weights_.layout.kernel->multiply(product);
  }

  const DenseWeights& weights_;
  const LineWeights& line_;
  ops::WindowAxis axis_;
  Finisher finisher_;
  void (*measure_)(const float*, int64_t, int64_t, float*);
  LineWinogradKernel kernel_;
  int64_t channels_;
  int64_t band_;
  int64_t chunk_;
  std::vector<float> zeros_;
  std::vector<int64_t> strips_;
  /// In floats, from one point's matrix to the next.
  int64_t left_stride_ = 0;
  int64_t sums_stride_ = 0;
  ScratchLayout scratch_;
  int64_t sums_offset_ = 0;
  int64_t energies_offset_ = 0;
};

}  // namespace

bool may_take_line_winograd(const ir::Node& node, const ProductOperands& operands) {
  // The transformed weights are kept as well as the plain ones, and are twice as large.
  constexpr int64_t kMostWeights = 3 << 17;
  const op::Window& window = node.as<op::Convolution>()->window;
  const Shape& shape = operands.weights.shape();
  const Shape& output = operands.output.shape;
  if (!operands.is_float() || operands.groups != 1 || !output.has_rank() ||
      std::min(shape[0], shape[-1]) < kWinogradChannels || shape.element_count() > kMostWeights) {
    return false;
  }
  const int64_t taps = operands.depth() / shape[-1];
  for (int axis = 1; axis + 1 < shape.rank(); ++axis) {
    if (shape[axis] == 1 && output[axis] == 1) continue;
    const int64_t dilation = window.dilations.empty() ? 1 : window.dilations[axis - 1];
    if (shape[axis] != taps || (!window.strides.empty() && window.strides[axis - 1] != 1) ||
        !is_long_enough(output[axis] == kDynamic ? INT64_MAX : output[axis], dilation)) {
      return false;
    }
  }
  return taps >= 3 && taps <= kMostLineTaps;
}

LineWeights transform_line_weights(const DenseWeights& weights, int64_t taps) {
  const PanelLayout& plain = weights.layout;
  const int64_t channels = plain.strips * plain.length / taps;
  // The last group may have one tap fewer than the others, or one more.
  const int64_t points = taps == 3 ? 6 : taps % kLineOutputs == 1 ? 8 : 7;
  const int64_t groups = divide_up(taps - 1, kLineOutputs);
  LineWeights line{points, {*plain.kernel, plain.columns, groups, channels}};
  line.panels = Buffer(points * line.layout.bytes());
  const int64_t count = channels * plain.panel_columns();
  auto* to = line.panels.as<float>();
  for (int64_t point = 0; point < points; ++point) {
    std::array<float, kMostLinePoints> factors{};
    for (int64_t tap = 0; tap <= points - kLineOutputs; ++tap) {
      factors[tap] = tap_factor(points, point, tap);
    }
    for (int64_t strip = 0; strip < plain.panels() * groups; ++strip, to += count) {
      const int64_t first = strip % groups * kLineOutputs;
      const int64_t own = strip % groups + 1 == groups ? taps - first : kLineOutputs;
      const float* from = weights.panels.as<float>() + (strip / groups * taps + first) * count;
      std::fill_n(to, count, 0);
      for (int64_t tap = 0; tap < own; ++tap, from += count) {
        const float factor = factors[tap];
        for (int64_t i = 0; i < count; ++i) to[i] += factor * from[i];
      }
    }
  }
  return line;
}

bool takes_line_winograd(const ops::WindowGeometry& geometry) {
  return is_single(geometry.depth) && is_single(geometry.width) &&
         is_long_enough(geometry.height.output, geometry.height.dilation);
}

Stage line_winograd_stage(const DenseLayer& layer, const ops::WindowGeometry& geometry) {
  const LineWeights& line = *layer.weights->line;
  const PanelLayout& layout = line.layout;
  const ops::WindowAxis& axis = geometry.height;
  Tiling tiling = window_tiling(geometry, 4);
  tiling.row = kLineOutputs * axis.dilation;
  tiling.reach->stride = tiling.row;
  tiling.reach->extent = tiling.row + line.spanned_taps() * axis.dilation;
  tiling.local_inputs |= 2;
  tiling.least_pixels =
      round_up(kLineOutputs * winograd_band(layout, line.points, line.panels.size()), tiling.row);
  tiling.column_unit = layout.panel_columns();
  tiling.cycles = static_cast<double>(line.points) * layout.cycles_per_row() / kLineOutputs;
  tiling.weight_bytes = line.panels.size();
  tiling.bind = [&layer, axis, band = tiling.least_pixels](const TileLimits&) -> TileKernel {
    const LineRunner runner(layer, axis, band);
    return {runner, runner.scratch_bytes()};
  };
  const std::string algorithm = text("winograd_4x{}_line", line.points - 3);
  return {{kernel_name(algorithm, {DataType::Float32}, layer.isa)}, std::move(tiling)};
}

}  // namespace dunnock::cpu
