#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "armnn/Tensor.hpp"
#include "armnn/TypesUtils.hpp"

namespace armnnUtils {

// An axis, a layout or a count that doesn't fit throws InvalidArgumentException.

armnn::TensorShape GetTensorShape(unsigned int batches, unsigned int channels, unsigned int height,
                                  unsigned int width, armnn::DataLayout layout);
armnn::TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int height,
                                unsigned int width, armnn::DataLayout layout, armnn::DataType type);
armnn::TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int depth,
                                unsigned int height, unsigned int width, armnn::DataLayout layout,
                                armnn::DataType type);

/// Drops leading ones, until the rank is reached.
armnn::TensorShape ReduceDims(const armnn::TensorShape& shape, unsigned int rank);
armnn::TensorInfo ReduceDims(const armnn::TensorInfo& info, unsigned int rank);
/// Inserts a one.
armnn::TensorShape ExpandDims(const armnn::TensorShape& shape, int axis);
/// Adds leading ones, until the rank is reached.
armnn::TensorShape ExpandDimsToRank(const armnn::TensorShape& shape, unsigned int rank);
/// The sizes other than one.
std::vector<unsigned int> SqueezeDims(const armnn::TensorShape& shape);

/// The product of the sizes from axis `first` up to, but without, `end`.
unsigned int GetNumElementsBetween(const armnn::TensorShape& shape, unsigned int first,
                                   unsigned int end);
unsigned int GetNumElementsAfter(const armnn::TensorShape& shape, unsigned int axis);
unsigned int GetUnsignedAxis(unsigned int rank, int axis);

/// The stride of the quantised axis, and its scales.
std::pair<unsigned int, std::vector<float>> GetPerAxisParams(const armnn::TensorInfo& info);

/// The real values of quantised ones, given as their bytes.
std::unique_ptr<float[]> ToFloatArray(const std::vector<std::uint8_t>& bytes,
                                      const armnn::TensorInfo& info);

template <typename Stored>
std::unique_ptr<float[]> ToFloatArray(const std::vector<Stored>& values,
                                      const armnn::TensorInfo& info) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
  return ToFloatArray(std::vector<std::uint8_t>(bytes, bytes + values.size() * sizeof(Stored)),
                      info);
}

}  // namespace armnnUtils
