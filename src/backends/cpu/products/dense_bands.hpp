#pragma once

#include "backends/cpu/products/dense_weights.hpp"
#include "ops/window.hpp"

namespace dunnock::cpu {

/// The geometry of a Convolution, or of a FullyConnected as a column of pixels.
ops::WindowGeometry geometry_of(const ir::Node& node, const Specialization& shapes);

/// Whether each output pixel reads just the input pixel in its own place.
bool is_pointwise(const ops::WindowGeometry& geometry);

/// The columns that a layer makes at a time, and takes through its epilogue, where its weights are
/// too large for the cache. Otherwise it is all of them.
int64_t columns_at_a_time(const DenseWeights& weights);

/// The most words that are summed at a time. A long sum of floats is made in parts, each going on
/// from the last, so that a band of many rows and its panels stay in cache. The bits are the same.
int64_t words_at_a_time(const DenseWeights& weights);

/// Computes a dense convolution a band of output rows at a time. The input rows of a band are first
/// staged, with their padding and in the kernel's form, unless they can be read where they are.
class DenseBands {
 public:
  /// `input` describes an input tensor. If it is null, the input is held as the kernel wants it,
  /// and can be read a little past its end.
  DenseBands(const DenseWeights& weights, const ops::WindowGeometry& geometry, int64_t most_rows,
             const TensorInfo* input, Isa isa);

  [[nodiscard]] int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Gives the left operand for `rows` output rows from `first_row`. Images count the batch, and
  /// then the output's depth.
  const std::byte* stage(const std::byte* input, int64_t image, int64_t first_row, int64_t rows,
                         std::byte* scratch) const;

  /// Computes a region, whose columns are whole panels or whole groups. `scratch` is as for
  /// `stage`.
  void multiply(const std::byte* left, const OutputRegion& region, Results results,
                std::byte* scratch) const;

 private:
  /// Some of `strip_offsets_`, and where their weights are in a panel.
  struct SumPart {
    int64_t first_strip;
    int64_t strips;
    int64_t words;
    int64_t panel_offset;
  };

  void cut_sums();
  [[nodiscard]] Product product_for(const PanelLayout& layout, const std::byte* panels,
                                    const std::byte* left, const OutputRegion& region) const;
  void multiply_in_parts(const std::byte* left, const OutputRegion& region, const Results& results,
                         float* sums) const;
  void stage_plane(const std::byte* plane, int64_t top, int64_t rows, std::byte* to) const;

  const DenseWeights& weights_;
  ops::WindowGeometry geometry_;
  std::optional<ByteConverter> convert_;
  bool in_place_ = false;
  /// In bytes: of the input tensor, and then of the left operand.
  int64_t input_pixel_ = 0;
  int64_t pixel_ = 0;
  int64_t row_ = 0;
  int64_t plane_ = 0;
  /// Empty if the pixels of a band are evenly spaced, by `pixel_step_`.
  std::vector<int64_t> pixel_offsets_;
  int64_t pixel_step_ = 0;
  std::vector<int64_t> strip_offsets_;
  /// Empty unless sums are made in parts.
  std::vector<SumPart> parts_;
  int64_t sums_offset_ = 0;
  int64_t scratch_bytes_ = 0;
};

}  // namespace dunnock::cpu
