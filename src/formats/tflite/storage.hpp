#pragma once

// The forms in which a constant is stored, in a file and in an interpreter alike.

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/arithmetic.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock::tflite {

/// A sparse tensor is a tree, with a level for each axis and then one for each axis of its blocks.
/// A level is dense, or compressed as the rows of a CSR matrix are.
struct SparseLevel {
  bool compressed = false;
  int64_t size = 0;
  /// The children of parent p are indices[offsets[p]] up to indices[offsets[p + 1]].
  std::vector<int64_t> offsets{};
  std::vector<int64_t> indices{};
};

struct Sparsity {
  /// The axis of each level. Those from the rank on stand for the entries of `blocked_axes`.
  std::vector<int> order{};
  std::vector<int> blocked_axes{};
  std::vector<SparseLevel> levels{};
};

struct Storage {
  DataType type = DataType::Float32;
  Shape shape{};
  /// 0 unless several elements share a byte.
  int packed_bits = 0;
  std::optional<Sparsity> sparsity{};
};

/// Makes a tensor of bytes that are plain elements, without a copy if it can.
using Share = std::function<Tensor(DataType, const Shape&, std::span<const std::byte>)>;

/// The dense elements of a static shape. Spare bytes at the end are ignored, as in LiteRT.
Tensor decode(const Storage& storage, std::span<const std::byte> bytes, const Share& share);

/// The dense tensor for the `stored` elements of a sparse one. The others have all their bits zero.
Tensor densify(const Sparsity& sparsity, const Shape& shape, const TensorView& stored);

}  // namespace dunnock::tflite
