#pragma once

#include "backends/cpu/parallel.hpp"
#include "backends/cpu/products/layer.hpp"

namespace dunnock::cpu {

/// Quantises a float input as it runs, into the form that its product reads.
class DynamicQuantizer {
 public:
  struct Scheme {
    op::DynamicQuantization kind;
    /// Floats and shorts lose their zero point, and bytes keep it.
    StorageType storage;
    bool unsigned_bytes = false;
  };

  /// The input has `rows` rows of `length` values, each of which gives `pixels` output pixels.
  DynamicQuantizer(const Scheme& scheme, int64_t rows, int64_t length, int64_t pixels, int threads,
                   Isa isa);

  /// Adds its stage, whose output has the quantised input, and then its scales.
  StageSource add_to(StageList& list, const StageSource& input) const;

  /// Adds the scales and zero points, from that output, for results that start at this pixel.
  void describe(const std::byte* output, int64_t first_pixel, Results& results) const;

 private:
  struct Scale;
  void run(const float* input, std::byte* output, Team& team) const;
  void quantize(const float* input, int64_t first, int64_t end, const Scale& scale,
                std::byte* output) const;
  Scale record(FloatRange range, int64_t first_row, int64_t end_row, std::byte* output) const;

  Scheme scheme_;
  const StagingKernels& kernels_;
  int64_t rows_;
  int64_t length_;
  int64_t pixels_;
  int threads_;
  Isa isa_;
  ScratchLayout output_;
  int64_t scales_;
  int64_t zeros_;
  int64_t ranges_;
};

}  // namespace dunnock::cpu
