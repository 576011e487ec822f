#pragma once

// Weights of a few bits with a scale for each block, as the importers bring them to one form.

#include "graph/term.hpp"

namespace dunnock::ir {

/// A matrix [rows, columns], in the operands of a PackedFullyConnected.
struct PackedWeights {
  Term codes;
  Term scales;
  Term zero_points;  ///< May be left out.
  int bits = 4;
  int64_t columns = 0;

  [[nodiscard]] int64_t block() const { return codes.size(2) * 8 / bits; }
};

/// A matrix as files state it, with a byte for each element.
struct BlockedMatrix {
  /// int8 or uint8 [rows, columns], whose values fit in `bits`.
  Tensor integers;
  /// [rows, blocks]. Zero points are of any type, and are 0 if there are none.
  Tensor scales;
  std::optional<Tensor> zero_points;
  int bits = 4;
  /// The columns that share a scale: a multiple of 8, or else at least all of them.
  int64_t block = 0;
  /// Whether all three tensors have their axes the other way round.
  bool is_transposed = false;
};

PackedWeights pack_weights(Emitter& emit, const BlockedMatrix& matrix);

/// x, whose last axis must have `inputs`, which is checked when it runs if it can't be before.
Term with_inputs(Term x, int64_t inputs);

/// x times the transposed weights, plus any bias, in x's type. With `may_quantize`, x is quantised
/// if the blocks allow that.
Term packed_product(Term x, const PackedWeights& weights, Term bias, bool may_quantize);

/// The float32 values of the rows at these indices, or of all if they are left out.
Term unpacked_rows(const PackedWeights& weights, Term indices);

/// The first `count` unsigned codes along the last axis of `bytes`, lowest first, as uint8. Those
/// of a constant are a constant.
Term unpacked_codes(Term bytes, int bits, int64_t count);

/// The codes [rows, blocks, bytes] for a matrix of int8 or uint8 that fit in `bits`, or for its
/// transpose. Signed ones are raised by 2^(bits - 1).
Tensor pack_codes(const TensorView& integers, bool transposed, int bits, int64_t block);

/// x with a static shape. A constant stays one, whatever its size, and shares its elements.
Term reshaped_in_place(Term x, const Shape& shape);

}  // namespace dunnock::ir
