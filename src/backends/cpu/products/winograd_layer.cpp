#include "backends/cpu/products/winograd_layer.hpp"

#include <array>
#include <cstring>

#include "backends/cpu/products/dense_bands.hpp"
#include "backends/cpu/stages/blocking.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

// F(4,3)'s tile has 6 x 6.
constexpr int kMostPoints = 36;

/// A tile's "row" is its number among all the images' tiles, and a thread takes a band of them at a
/// time. Each point is one matrix product, with a row for each tile, so a thread's scratch memory
/// has
///
///   the inputs   | point 0: [tiles, channels] | point 1 | ...   left_stride_ apart
///   the sums     | point 0: [tiles, chunk_]   | point 1 | ...   sums_stride_ apart
class WinogradRunner {
 public:
  WinogradRunner(const WinogradLayer& layer, const Specialization& shapes)
      : weights_(*layer.weights),
        geometry_(geometry_of(*layer.node, shapes)),
        finisher_(layer.finisher()),
        size_(weights_.kernel->size),
        side_(size_ + 2),
        across_(divide_up(geometry_.width.output, size_)),
        down_(divide_up(geometry_.height.output, size_)) {
    const PanelLayout& layout = weights_.layout;
    const TensorInfo& input = shapes.info(layer.input());
    const int64_t channels = geometry_.input_channels;
    pixel_bytes_ = channels * static_cast<int64_t>(size_of(input.type));
    const int32_t zero_point = activation_encoding(input).zero;
    padding_.assign(pixel_bytes_, static_cast<std::byte>(zero_point));
    flip_ = input.type == DataType::Int8 ? 128 : 0;
    offset_ = -zero_point - flip_;
    chunk_ = winograd_chunk(layout);

    const int64_t points = side_ * side_;
    const int64_t tiles = geometry_.batch * down_ * across_;
    unit_ = tiles > 8 * layout.tile_rows() ? layout.tile_rows() : 1;
    const int64_t most = round_up(winograd_band(layout, points, weights_.panels.size()), unit_);
    const Blocks blocks = choose(tiles, most, shapes.threads());
    blocking_.emplace(blocks);
    const int64_t longest = blocks.bands.largest();
    band_ = round_up(divide_up(longest, divide_up(longest, most)), unit_);

    left_stride_ = point_stride(band_ * 4 * layout.words);
    sums_stride_ = point_stride(band_ * 4 * chunk_);
    ScratchLayout scratch;
    scratch.add(points * (left_stride_ + sums_stride_) + kAlignment);
    verdicts_offset_ = scratch.add(band_ * 4);
    taps_offset_ = scratch.add(input.type == DataType::Float32 ? 9 * layout.panel_bytes() : 0);
    scratch_bytes_ = scratch.bytes();
    for (int64_t point = 0; point < points; ++point) {
      pixel_offsets_[point] =
          (point / side_ * geometry_.width.input + point % side_) * pixel_bytes_;
    }
  }

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  void operator()(const Arguments& arguments) const {
    blocking_->run(arguments.team, arguments.scratch, scratch_bytes_,
                   [&](const OutputBlock& block, std::byte* scratch) {
                     for_each_band(block.rows, band_, unit_, [&](int64_t first, int64_t rows) {
                       run(arguments,
                           {0, block.first_row + first, rows, block.first_column, block.columns},
                           scratch);
                     });
                   });
  }

 private:
  /// Each part of the columns transforms the same inputs, and each band fetches its part's weights.
  [[nodiscard]] Blocks choose(int64_t tiles, int64_t band, int most_threads) const {
    const PanelLayout& layout = weights_.layout;
    const auto real = [](int64_t count) { return static_cast<double>(count); };
    const double products = real(side_ * side_) * layout.cycles_per_row();
    // An estimate: a transform takes 4 cycles for each vector of points.
    const double transform = real(4 * side_ * side_ * layout.words) / layout.kernel->lanes;
    const double weights = real(weights_.panels.size());
    const int threads = useful_threads(real(tiles) * products, most_threads);
    const auto cycles = [&](int64_t rows, int64_t columns) {
      const double share = real(columns) / real(layout.columns);
      const double fetch = share < 1 ? real(size_ * size_ * pixel_bytes_) * kRemoteByteCycles : 0;
      const int64_t refetches =
          weights * share > real(band_bytes()) ? divide_up(rows, band) - 1 : 0;
      // A tile of the matrix kernel that has few rows is no quicker than one of four.
      return real(std::max<int64_t>(rows, 4)) * products * share +
             real(rows) * (transform + fetch) +
             weights * share * (kFarByteCycles + real(refetches) * kStreamedByteCycles);
    };
    return choose_blocks(
        {1, tiles, unit_, layout.columns, threads > 1 ? layout.panel_columns() : 0, threads},
        cycles);
  }

  /// A tile's first output.
  struct Corner {
    int64_t image;
    int64_t y;
    int64_t x;
  };

  [[nodiscard]] Corner corner_of(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * size_, tile % across_ * size_};
  }

  void advance(Corner& corner) const {
    if ((corner.x += size_) < geometry_.width.output) return;
    corner.x = 0;
    if ((corner.y += size_) < geometry_.height.output) return;
    corner.y = 0;
    ++corner.image;
  }

  void find_pixels(const std::byte* input, const Corner& corner, const void** pixels) const {
    const ops::WindowAxis& height = geometry_.height;
    const ops::WindowAxis& width = geometry_.width;
    const int64_t top = corner.y - height.pad_before;
    const int64_t first = corner.x - width.pad_before;
    const int64_t start =
        ((corner.image * height.input + top) * width.input + first) * pixel_bytes_;
    if (top >= 0 && first >= 0 && top + side_ <= height.input && first + side_ <= width.input) {
      for (int64_t i = 0; i < side_ * side_; ++i) pixels[i] = input + start + pixel_offsets_[i];
      return;
    }
    const int64_t* offset = pixel_offsets_.data();
    for (int64_t y = top; y < top + side_; ++y) {
      // An unsigned comparison finds both edges.
      const auto columns = static_cast<uint64_t>(y >= 0 && y < height.input ? width.input : 0);
      for (int64_t x = first; x < first + side_; ++x, ++offset) {
        *pixels++ =
            static_cast<uint64_t>(x) < columns ? input + (start + *offset) : padding_.data();
      }
    }
  }

  /// Gives whether any tile is to be computed directly. Such a one has its pixels for its points.
  bool transform_inputs(const std::byte* input, const OutputBlock& block, std::byte* left,
                        uint32_t* verdicts) const {
    std::array<const void*, kMostPoints> pixels{};
    WinogradInput tile{
        pixels.data(), geometry_.input_channels,
        flip_,         offset_,
        nullptr,       left_stride_ / width_of(storage_of(weights_.layout.kernel->activations))};
    bool any_direct = false;
    Corner corner = corner_of(block.first_row);
    for (int64_t index = 0; index < block.rows; ++index, advance(corner)) {
      find_pixels(input, corner, pixels.data());
      std::byte* const points = left + index * 4 * weights_.layout.words;
      tile.points = points;
      tile.rows = std::min(size_, geometry_.height.output - corner.y);
      tile.columns = std::min(size_, geometry_.width.output - corner.x);
      verdicts[index] = weights_.kernel->transform_input(tile);
      if (verdicts[index] != kDirectTile) continue;
      any_direct = true;
      for (int64_t point = 0; point < side_ * side_; ++point) {
        std::memcpy(points + point * left_stride_, pixels[point], pixel_bytes_);
      }
    }
    return any_direct;
  }

  /// Calls function(index, tile) for each of a block's tiles, with its place in the output.
  template <typename Function>
  void for_each_output(const OutputBlock& block, const Function& function) const {
    WinogradOutput tile{.point_stride = sums_stride_ / 4, .image_width = geometry_.width.output};
    Corner corner = corner_of(block.first_row);
    for (int64_t index = 0; index < block.rows; ++index, advance(corner)) {
      tile.rows = std::min(size_, geometry_.height.output - corner.y);
      tile.columns = std::min(size_, tile.image_width - corner.x);
      tile.first_pixel =
          (corner.image * geometry_.height.output + corner.y) * tile.image_width + corner.x;
      function(index, tile);
    }
  }

  void run(const Arguments& arguments, const OutputBlock& block, std::byte* scratch) const {
    const PanelLayout& layout = weights_.layout;
    const int64_t points = side_ * side_;
    const int64_t point_bytes = layout.bytes();
    std::byte* const sums = scratch + points * left_stride_;
    auto* const verdicts = reinterpret_cast<uint32_t*>(scratch + verdicts_offset_);
    const bool any_direct =
        transform_inputs(arguments.input<std::byte>(0), block, scratch, verdicts);

    const int64_t end_column = block.first_column + block.columns;
    for (int64_t column = block.first_column; column < end_column; column += chunk_) {
      const int64_t columns = std::min(chunk_, end_column - column);
      // Whole panels are stored, which spares the kernel its edge.
      Product product =
          layout.product(weights_.panels.data(), column, round_up(columns, layout.panel_columns()));
      product.rows = block.rows;
      product.row_stride = 4 * layout.words;
      product.results.stride = chunk_;
      for (int64_t point = 0; point < points; ++point, product.right += point_bytes) {
        product.left = scratch + point * left_stride_;
        product.results.data = sums + point * sums_stride_;
        product.next = product.right + point_bytes;
        layout.kernel->multiply(product);
      }
      const Results results =
          finisher_.results_for(finisher_.region(arguments, layout.columns, 0, 0, column, columns));
      for_each_output(block, [&](int64_t index, WinogradOutput& tile) {
        if (verdicts[index] == kDirectTile) return;
        tile.blanks = verdicts[index];
        tile.points = sums + index * 4 * chunk_;
        tile.channels = columns;
        weights_.kernel->transform_output(tile, results);
      });
    }
    if (any_direct) compute_directly(arguments, block, scratch);
    if (finisher_.has_steps()) apply_steps(arguments, block);
  }

  /// Sums by the definition, for the tiles whose outputs would spoil each other.
  void compute_directly(const Arguments& arguments, const OutputBlock& block,
                        std::byte* scratch) const {
    const PanelLayout& layout = weights_.layout;
    const auto* verdicts = reinterpret_cast<const uint32_t*>(scratch + verdicts_offset_);
    std::byte* const taps = scratch + taps_offset_;
    std::array<int64_t, 9> strips{};
    for (int tap = 0; tap < 9; ++tap) strips[tap] = (tap / 3 * side_ + tap % 3) * left_stride_;

    const int64_t width = layout.panel_columns();
    const int64_t end_column = block.first_column + block.columns;
    for (int64_t column = block.first_column; column < end_column; column += width) {
      recover_taps(weights_, column / width, reinterpret_cast<float*>(taps));
      Product product = layout.product(taps, 0, std::min(width, end_column - column));
      product.strip_offsets = strips.data();
      product.strips = std::ssize(strips);
      product.row_stride = left_stride_;
      for_each_output(block, [&](int64_t index, const WinogradOutput& tile) {
        if (verdicts[index] != kDirectTile) return;
        product.rows = tile.columns;
        for (int64_t y = 0; y < tile.rows; ++y) {
          product.left = scratch + y * side_ * left_stride_ + index * 4 * layout.words;
          product.results = finisher_.results_for(
              finisher_.region(arguments, layout.columns, tile.first_pixel + y * tile.image_width,
                               tile.columns, column, product.columns));
          layout.kernel->multiply(product);
        }
      });
    }
  }

  /// Takes each run of tiles that lie side by side as one, since a step is slow on a short span.
  void apply_steps(const Arguments& arguments, const OutputBlock& block) const {
    int64_t width = 0;
    for_each_output(block, [&](int64_t index, const WinogradOutput& tile) {
      width += tile.columns;
      const int64_t end = tile.first_pixel + tile.columns;
      if (index + 1 < block.rows && end % tile.image_width != 0) return;
      for (int64_t y = 0; y < tile.rows; ++y) {
        const OutputRegion region =
            finisher_.region(arguments, weights_.layout.columns, end - width + y * tile.image_width,
                             width, block.first_column, block.columns);
        finisher_.apply_steps(region, finisher_.results_for(region));
      }
      width = 0;
    });
  }

  const WinogradWeights& weights_;
  ops::WindowGeometry geometry_;
  Finisher finisher_;
  int64_t size_;
  int64_t side_;
  int64_t across_;
  int64_t down_;
  int64_t pixel_bytes_ = 0;
  std::array<int64_t, kMostPoints> pixel_offsets_{};  ///< From a tile's first pixel, in bytes.
  std::vector<std::byte> padding_;                    ///< A pixel of real zeros.
  uint8_t flip_ = 0;
  int32_t offset_ = 0;
  int64_t chunk_ = 0;
  std::optional<Blocking> blocking_;
  /// In tiles: the longest band, and what it is a multiple of.
  int64_t band_ = 0;
  int64_t unit_ = 1;
  int64_t left_stride_ = 0;
  int64_t sums_stride_ = 0;
  int64_t verdicts_offset_ = 0;
  int64_t taps_offset_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

int64_t point_stride(int64_t bytes) { return (divide_up(bytes, kAlignment) | 1) * kAlignment; }

// For the least band, 12 tiles x 36 points x 32 columns x 4 bytes is 54 KiB, a third of
// kLeastBandBytes. The 32 itself is empirical.
int64_t winograd_chunk(const PanelLayout& layout) {
  return std::min(round_up(32, layout.panel_columns()), layout.panels() * layout.panel_columns());
}

// Each band reads all the weights, so the further away those are, the more tiles it should have.
// The counts, and the step at 8 times the cache, are empirical.
int64_t winograd_band(const PanelLayout& layout, int64_t points, int64_t weight_bytes) {
  const int64_t least = weight_bytes <= band_bytes()       ? 12
                        : weight_bytes <= 8 * band_bytes() ? 24
                                                           : 64;
  // A line's tile has so few points that it would fit many more than are of any use.
  const int64_t fitting = band_bytes() / (points * 4 * (layout.words + winograd_chunk(layout)));
  return std::max(std::min<int64_t>(fitting, 96), least);
}

Kernel winograd_kernel(const WinogradLayer& layer, const Specialization& shapes) {
  const WinogradRunner runner(layer, shapes);
  return {kernel_name(text("winograd_{}x3", layer.weights->kernel->size),
                      shapes.info(layer.input()), layer.isa),
          runner, checked_multiply(shapes.threads(), runner.scratch_bytes())};
}

}  // namespace dunnock::cpu
