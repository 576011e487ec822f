#pragma once

// A tensor has one scale, so a channel that is smaller than the rest has few steps. Dividing each
// channel by a factor evens them out, and the layers that read it multiply their weights by the
// same. That makes those uneven instead, so the factors are chosen by an estimate of both errors.

#include "quantizing/numerics/ranges.hpp"

namespace dunnock::quantizing {

/// A layer that reads the tensor.
struct Reader {
  /// float32 [outputs, window..., channels of a group]
  Tensor weights;
  int64_t groups = 1;
};

/// A channel is stored as (value - offset) / factor. Each list is empty if it changes nothing.
struct Equalization {
  Floats factors{};
  Floats offsets{};
};

struct TensorFactors {
  Floats factors{};
  /// An estimate of the squared relative error that they spare the readers' results.
  double gain = 0;
};

/// For tensors with fixed scales, which have these ranges and must share their factors.
TensorFactors equalize_tensors(const std::vector<const ChannelRanges*>& tensors,
                               const std::vector<Reader>& readers);

/// For an input whose rows each get a scale as it runs, from some of those rows.
Equalization equalize_rows(const Floats& examples, const Floats& means,
                           const std::vector<Reader>& readers);

/// The weights for an input that has been divided by the factors.
Floats scaled_weights(const Reader& reader, const Floats& factors);

}  // namespace dunnock::quantizing
