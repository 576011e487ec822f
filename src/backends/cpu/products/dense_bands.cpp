#include "backends/cpu/products/dense_bands.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/stages/blocking.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {
namespace {

/// The inputs, padding among them, that so many outputs read.
int64_t span_of(const ops::WindowAxis& axis, int64_t outputs) {
  return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
}

bool reads_padding(const ops::WindowAxis& axis) {
  return axis.pad_before != 0 || span_of(axis, axis.output) > axis.input;
}

bool is_identity(const ops::WindowAxis& axis) {
  return axis.size == 1 && axis.pad_before == 0 && axis.input == axis.output &&
         (axis.stride == 1 || axis.input == 1);
}

}  // namespace

ops::WindowGeometry geometry_of(const ir::Node& node, const Specialization& shapes) {
  const Shape& input = shapes.info(node.inputs[0]).shape;
  const Shape& weights = shapes.info(node.inputs[1]).shape;
  if (const auto* convolution = node.as<op::Convolution>()) {
    return ops::geometry_of(*convolution, input, weights);
  }
  ops::WindowGeometry geometry;
  geometry.height.input = geometry.height.output = product(input, 0, input.rank() - 1);
  geometry.input_channels = weights[1];
  geometry.output_channels = weights[0];
  return geometry;
}

bool is_pointwise(const ops::WindowGeometry& geometry) {
  return is_identity(geometry.depth) && is_identity(geometry.height) && is_identity(geometry.width);
}

// With 256 rows, these two keep the sums and the left to 768 and 512 KiB. They are empirical.

int64_t columns_at_a_time(const DenseWeights& weights) {
  constexpr int64_t kMostColumns = 768;
  const PanelLayout& layout = weights.layout;
  if (weights.groups > 1 || weights.panels.size() <= band_bytes()) return weights.outputs();
  return Intervals(layout.panels(), divide_up(layout.columns, kMostColumns)).largest() *
         layout.panel_columns();
}

int64_t words_at_a_time(const DenseWeights& weights) {
  constexpr int64_t kMostWords = 512;
  const int64_t words = weights.layout.strips * weights.layout.words;
  const bool is_long = weights.layout.kernel->weights == WeightFormat::Float32 &&
                       weights.layout.kernel->unit_vectors == 0 && weights.groups == 1 &&
                       words >= 2 * kMostWords && weights.panels.size() > band_bytes();
  return is_long ? kMostWords : words;
}

DenseBands::DenseBands(const DenseWeights& weights, const ops::WindowGeometry& geometry,
                       int64_t most_rows, const TensorInfo* input, Isa isa)
    : weights_(weights), geometry_(geometry) {
  const auto& [batch, depth, height, width, channels, outputs, groups] = geometry;
  const PanelLayout& layout = weights.layout;
  const int64_t element = width_of(weights.operand.storage);
  const bool is_bytes = input != nullptr && is_8_bit(input->type);
  if (is_bytes && activation_encoding(*input) != weights.operand)
    convert_.emplace(*input, weights.operand, isa);
  in_place_ = !convert_ && !weights.narrows_input() && !(input != nullptr && layout.is_padded()) &&
              is_identity(depth) && !reads_padding(height) && !reads_padding(width);

  input_pixel_ = is_bytes ? channels : channels * element;
  pixel_ = channels * width_of(storage_of(layout.kernel->activations));
  row_ = checked_multiply(pixel_, in_place_ ? width.input : span_of(width, width.output));
  plane_ = checked_multiply(row_, span_of(height, most_rows));

  ScratchLayout scratch;
  if (!in_place_) scratch.add(checked_add(checked_multiply(plane_, depth.size), kAlignment));
  // A few rows meet each weight too seldom to gain from parts.
  const int64_t pixels = most_rows * width.output;
  const bool in_parts = words_at_a_time(weights) < layout.strips * layout.words && pixels > 16;
  sums_offset_ = scratch.add(4 * pixels *
                             (in_parts                  ? columns_at_a_time(weights)
                              : weights.ones.size() > 0 ? 1
                                                        : 0));
  scratch_bytes_ = scratch.bytes();

  const int64_t row_step = height.stride * row_;
  pixel_step_ = width.output == 1 ? row_step : width.stride * pixel_;
  if (most_rows > 1 && width.output * pixel_step_ != row_step) {
    pixel_offsets_.reserve(most_rows * width.output);
    for (int64_t y = 0; y < most_rows; ++y) {
      for (int64_t x = 0; x < width.output; ++x)
        pixel_offsets_.push_back(y * row_step + x * pixel_step_);
    }
  }
  const int64_t taps_in_strip = layout.length / (channels / groups);
  for (int64_t strip = 0; strip < layout.strips; ++strip) {
    const int64_t tap = strip * taps_in_strip;
    strip_offsets_.push_back(tap / width.size / height.size * plane_ +
                             tap / width.size % height.size * height.dilation * row_ +
                             tap % width.size * width.dilation * pixel_);
  }
  if (in_parts) cut_sums();
}

/// A part is some whole strips, or else a piece of one.
void DenseBands::cut_sums() {
  const PanelLayout& layout = weights_.layout;
  const int64_t most = words_at_a_time(weights_);
  const Intervals runs(layout.strips,
                       divide_up(layout.strips, std::max<int64_t>(most / layout.words, 1)));
  const Intervals pieces(layout.words, divide_up(layout.words, most), 4);
  const std::vector<int64_t> whole = std::exchange(strip_offsets_, {});
  for (int64_t run = 0; run < runs.pieces(); ++run) {
    for (int64_t piece = 0; piece < pieces.pieces(); ++piece) {
      const int64_t before = runs.first(run) * layout.words + pieces.first(piece);
      parts_.push_back({std::ssize(strip_offsets_), runs.size(run), pieces.size(piece),
                        4 * before * layout.panel_columns()});
      for (int64_t strip = runs.first(run); strip < runs.first(run + 1); ++strip) {
        strip_offsets_.push_back(whole[strip] + 4 * pieces.first(piece));
      }
    }
  }
}

const std::byte* DenseBands::stage(const std::byte* input, int64_t image, int64_t first_row,
                                   int64_t rows, std::byte* scratch) const {
  const ops::WindowAxis& depth = geometry_.depth;
  const ops::WindowAxis& height = geometry_.height;
  const int64_t input_plane = height.input * geometry_.width.input * input_pixel_;
  const int64_t top = first_row * height.stride - height.pad_before;
  if (in_place_) return input + image * input_plane + top * row_;

  for (int64_t tap = 0; tap < depth.size; ++tap) {
    const int64_t z = image % depth.output * depth.stride + tap * depth.dilation - depth.pad_before;
    std::byte* to = scratch + tap * plane_;
    if (z < 0 || z >= depth.input) {
      std::memset(to, weights_.operand.zero, plane_);
    } else {
      stage_plane(input + (image / depth.output * depth.input + z) * input_plane, top,
                  span_of(height, rows), to);
    }
  }
  return scratch;
}

void DenseBands::stage_plane(const std::byte* plane, int64_t top, int64_t rows,
                             std::byte* to) const {
  const ops::WindowAxis& width = geometry_.width;
  const int pad = weights_.operand.zero;
  const int64_t columns = row_ / pixel_;
  const int64_t first_row = std::clamp<int64_t>(-top, 0, rows);
  const int64_t end_row = std::clamp(geometry_.height.input - top, first_row, rows);
  const int64_t first_column = std::clamp<int64_t>(width.pad_before, 0, columns);
  const int64_t end_column = std::clamp(width.input + width.pad_before, first_column, columns);
  if (first_row == end_row || first_column == end_column) {
    std::memset(to, pad, rows * row_);
    return;
  }

  // The padding after one row and that before the next are one run.
  const int64_t before = first_row * row_ + first_column * pixel_;
  const int64_t inside = (end_column - first_column) * pixel_;
  const int64_t count = end_row - first_row;
  const int64_t after = before + (count - 1) * row_ + inside;
  if (before > 0) std::memset(to, pad, before);
  if (after < rows * row_) std::memset(to + after, pad, rows * row_ - after);
  to += before;
  if (inside < row_) {
    for (int64_t y = 0; y + 1 < count; ++y) std::memset(to + y * row_ + inside, pad, row_ - inside);
  }

  const int64_t input_row = width.input * input_pixel_;
  const std::byte* from =
      plane + (top + first_row) * input_row + (first_column - width.pad_before) * input_pixel_;
  if (convert_) {
    const int64_t channels = geometry_.input_channels;
    (*convert_)(from, input_row, to, columns * channels, count,
                (end_column - first_column) * channels);
  } else if (weights_.narrows_input()) {
    const auto narrow = weights_.layout.kernel->narrow;
    for (int64_t y = 0; y < count; ++y) {
      narrow(reinterpret_cast<const float*>(from + y * input_row), to + y * row_, inside / 2);
    }
  } else if (inside == row_ && input_row == row_) {
    std::memcpy(to, from, count * row_);
  } else {
    for (int64_t y = 0; y < count; ++y) std::memcpy(to + y * row_, from + y * input_row, inside);
  }
}

Product DenseBands::product_for(const PanelLayout& layout, const std::byte* panels,
                                const std::byte* left, const OutputRegion& region) const {
  Product product = layout.product(panels, region.first_column, region.columns);
  product.left = left;
  product.rows = region.pixels;
  product.row_offsets = pixel_offsets_.empty() ? nullptr : pixel_offsets_.data();
  product.row_stride = pixel_step_;
  product.strip_offsets = strip_offsets_.data();
  product.strips = layout.strips;
  product.pairs_fit = weights_.pairs_fit;
  return product;
}

void DenseBands::multiply_in_parts(const std::byte* left, const OutputRegion& region,
                                   const Results& results, float* sums) const {
  const PanelLayout& layout = weights_.layout;
  const int64_t width = layout.panel_columns();
  Product product = product_for(layout, weights_.panels.data(), left, region);
  const std::byte* const panels = product.right;
  // Each panel's sums lie together.
  product.start_stride = width;
  for (const SumPart& part : parts_) {
    const bool is_last = &part == &parts_.back();
    product.strip_offsets = &strip_offsets_[part.first_strip];
    product.strips = part.strips;
    product.words = part.words;
    product.right = panels + part.panel_offset;
    for (int64_t column = 0; column < region.columns; column += width) {
      float* const own = sums + column * region.pixels;
      product.starts = &part == &parts_.front() ? nullptr : own;
      product.results = shifted(results, column);
      if (!is_last) product.results = {.data = own, .stride = width, .bias = product.results.bias};
      product.columns = is_last ? std::min(width, region.columns - column) : width;
      product.next = column + width < region.columns ? product.right + layout.panel_bytes()
                     : is_last ? product.right + 4 * part.strips * part.words * width
                               : panels + (&part + 1)->panel_offset;
      layout.kernel->multiply(product);
      product.right = product.next;
    }
  }
}

void DenseBands::multiply(const std::byte* left, const OutputRegion& region, Results results,
                          std::byte* scratch) const {
  std::byte* const sums = scratch + sums_offset_;
  if (!parts_.empty())
    return multiply_in_parts(left, region, results, reinterpret_cast<float*>(sums));
  if (weights_.ones.size() > 0) {
    Product product = product_for(weights_.ones_layout, weights_.ones.data(), left,
                                  {.pixels = region.pixels, .columns = 1});
    product.results = {.data = sums, .stride = 1};
    weights_.ones_layout.kernel->multiply(product);
    results.row_terms = reinterpret_cast<const int32_t*>(sums);
  }
  const PanelLayout& layout = weights_.layout;
  if (weights_.groups == 1) {
    Product product = product_for(layout, weights_.panels.data(), left, region);
    product.surplus = weights_.surplus.from(region.first_column / layout.panel_columns());
    product.results = results;
    return layout.kernel->multiply(product);
  }
  for (int64_t column = 0; column < region.columns; column += layout.columns) {
    const int64_t group = (region.first_column + column) / layout.columns;
    Product product = product_for(layout, weights_.panels.data() + group * layout.bytes(),
                                  left + group * (pixel_ / weights_.groups),
                                  {.pixels = region.pixels, .columns = layout.columns});
    product.results = shifted(results, column);
    layout.kernel->multiply(product);
  }
}

}  // namespace dunnock::cpu
