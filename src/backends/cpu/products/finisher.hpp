#pragma once

// All that lies between a product's sums and its output: bias, scales and the epilogue.

#include "backends/cpu/half_tensors.hpp"
#include "backends/cpu/kernels/staging.hpp"
#include "backends/cpu/products/epilogue.hpp"
#include "backends/cpu/stages/stage.hpp"

namespace dunnock::cpu {

/// What a kernel reads for each of a layer's output channels.
struct Columns {
  /// Room for the widest tile to read past the last column: 4 vectors of 16 lanes.
  static constexpr int64_t kSlack = 64;

  /// Of floats or of integers, as the sums are. It is empty if the sums start from zero.
  std::vector<int32_t> bias;
  /// The same, for a layer of float16.
  std::vector<uint16_t> half_bias;
  std::vector<float> scales;
  std::vector<float> real_bias;
  std::vector<int32_t> terms;
};

/// How activations are held. A quantised value is held as its distance from the zero point, plus
/// `zero`.
struct ActivationEncoding {
  StorageType storage = StorageType::Float;
  int32_t zero = 0;

  bool operator==(const ActivationEncoding& other) const = default;
};

/// How a tensor itself holds its values.
ActivationEncoding activation_encoding(const TensorInfo& info);

/// Converts rows of an 8-bit tensor to another encoding.
class ByteConverter {
 public:
  ByteConverter(const TensorInfo& from, ActivationEncoding to, Isa isa);

  /// Strides are in elements.
  void operator()(const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride,
                  int64_t rows, int64_t count) const {
    convert_({reinterpret_cast<const uint8_t*>(from), from_stride, to, to_stride, rows, count,
              flip_, offset_});
  }

 private:
  void (*convert_)(const ByteRows&);
  uint8_t flip_;
  int32_t offset_;
};

/// Some pixels and columns of a layer's results.
struct OutputRegion {
  /// The first of them, in the layer's own output or in the next layer's operand.
  std::byte* data = nullptr;
  /// The same place in the epilogue's operand, if it has one.
  const std::byte* operand = nullptr;
  int64_t stride = 0;  ///< Elements from one pixel to the next.
  int64_t pixels = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
};

class Finisher {
 public:
  /// `product` is the product node's own output. Results are left in `encoding`.
  Finisher(const ir::Graph& graph, Value product, const Columns& columns, const Epilogue& epilogue,
           ActivationEncoding encoding, Isa isa);

  [[nodiscard]] int64_t element_size() const { return width_of(encoding_.storage); }
  [[nodiscard]] bool has_steps() const { return !epilogue_.steps.empty(); }
  /// What `produce` needs for a region of so many results.
  [[nodiscard]] int64_t scratch_bytes(int64_t results) const {
    return by_way_of_bytes_ ? results : 0;
  }

  /// The region of whole tensors, given as a kernel's arguments, that starts at a pixel.
  [[nodiscard]] OutputRegion region(const Arguments& arguments, int64_t channels,
                                    int64_t first_pixel, int64_t pixels, int64_t first_column,
                                    int64_t columns) const;
  /// That of a stage whose inputs are the product's and then the epilogue's operand.
  [[nodiscard]] OutputRegion region(const Tile& tile) const;

  /// Fills a region: compute(results) makes its sums, and the rest follows.
  template <typename Compute>
  void produce(const OutputRegion& region, std::byte* scratch, const Compute& compute) const {
    const Results results = results_for(region, scratch);
    compute(results);
    if (has_steps()) apply_steps(region, results);
  }

  [[nodiscard]] Results results_for(const OutputRegion& region, std::byte* scratch = nullptr) const;
  /// The part of the epilogue that isn't done in registers.
  void apply_steps(const OutputRegion& region, const Results& results) const;

 private:
  const Epilogue& epilogue_;
  ActivationEncoding encoding_;
  Results results_;
  /// Steps work on stored bytes, which are then converted if another encoding is wanted.
  std::optional<ByteConverter> by_way_of_bytes_;
};

/// Moves the results on by some columns.
Results shifted(Results results, int64_t columns);

}  // namespace dunnock::cpu
