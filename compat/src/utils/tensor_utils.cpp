#include <cstring>

#include "armnnUtils/TensorUtils.hpp"

namespace armnnUtils {
namespace {

using armnn::DataLayout;
using armnn::TensorInfo;
using armnn::TensorShape;
using Sizes = std::vector<unsigned int>;

void require(bool holds, const std::string& message) {
  if (!holds) throw armnn::InvalidArgumentException(message);
}

Sizes sizes_of(const TensorShape& shape) {
  Sizes sizes(shape.GetNumDimensions());
  for (unsigned int axis = 0; axis < sizes.size(); ++axis) sizes[axis] = shape[axis];
  return sizes;
}

TensorShape shape_of(const Sizes& sizes) {
  return {static_cast<unsigned int>(sizes.size()), sizes.data()};
}

template <typename Stored>
std::unique_ptr<float[]> real_values(const std::vector<std::uint8_t>& bytes,
                                     const TensorInfo& info) {
  const auto [stride, scales] = info.HasPerAxisQuantization()
                                    ? GetPerAxisParams(info)
                                    : std::pair(1U, std::vector{info.GetQuantizationScale()});
  auto values = std::make_unique<float[]>(info.GetNumElements());
  for (std::size_t index = 0; index < bytes.size() / sizeof(Stored); ++index) {
    Stored stored{};
    std::memcpy(&stored, &bytes[index * sizeof(Stored)], sizeof(Stored));
    values[index] = armnn::Dequantize(stored, scales[index / stride % scales.size()],
                                      info.GetQuantizationOffset());
  }
  return values;
}

}  // namespace

TensorShape GetTensorShape(unsigned int batches, unsigned int channels, unsigned int height,
                           unsigned int width, DataLayout layout) {
  if (layout == DataLayout::NCHW) return {batches, channels, height, width};
  require(layout == DataLayout::NHWC, "four sizes need the layout NCHW or NHWC");
  return {batches, height, width, channels};
}

TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int height,
                         unsigned int width, DataLayout layout, armnn::DataType type) {
  return {GetTensorShape(batches, channels, height, width, layout), type};
}

TensorInfo GetTensorInfo(unsigned int batches, unsigned int channels, unsigned int depth,
                         unsigned int height, unsigned int width, DataLayout layout,
                         armnn::DataType type) {
  if (layout == DataLayout::NCDHW) return {{batches, channels, depth, height, width}, type};
  require(layout == DataLayout::NDHWC, "five sizes need the layout NCDHW or NDHWC");
  return {{batches, depth, height, width, channels}, type};
}

TensorShape ReduceDims(const TensorShape& shape, unsigned int rank) {
  if (shape.GetNumDimensions() <= rank) return shape;
  Sizes sizes = sizes_of(shape);
  while (sizes.size() > rank && sizes.front() == 1) sizes.erase(sizes.begin());
  return shape_of(sizes);
}

TensorInfo ReduceDims(const TensorInfo& info, unsigned int rank) {
  TensorInfo result = info;
  result.SetShape(ReduceDims(info.GetShape(), rank));
  return result;
}

TensorShape ExpandDims(const TensorShape& shape, int axis) {
  Sizes sizes = sizes_of(shape);
  sizes.insert(sizes.begin() + GetUnsignedAxis(shape.GetNumDimensions() + 1, axis), 1);
  return shape_of(sizes);
}

TensorShape ExpandDimsToRank(const TensorShape& shape, unsigned int rank) {
  return shape.GetNumDimensions() >= rank ? shape : ExpandDimsToRank(ExpandDims(shape, 0), rank);
}

Sizes SqueezeDims(const TensorShape& shape) {
  Sizes sizes = sizes_of(shape);
  std::erase(sizes, 1U);
  return sizes;
}

unsigned int GetNumElementsBetween(const TensorShape& shape, unsigned int first, unsigned int end) {
  require(first <= end && end <= shape.GetNumDimensions(), "the axes aren't within the shape");
  unsigned int count = 1;
  for (unsigned int axis = first; axis < end; ++axis) count *= shape[axis];
  return count;
}

unsigned int GetNumElementsAfter(const TensorShape& shape, unsigned int axis) {
  return GetNumElementsBetween(shape, axis + 1, shape.GetNumDimensions());
}

unsigned int GetUnsignedAxis(unsigned int rank, int axis) {
  const std::int64_t found = axis < 0 ? std::int64_t{rank} + axis : axis;
  require(found >= 0 && found < rank,
          std::to_string(rank) + " dimensions have no axis " + std::to_string(axis));
  return static_cast<unsigned int>(found);
}

std::pair<unsigned int, std::vector<float>> GetPerAxisParams(const TensorInfo& info) {
  const auto axis = info.GetQuantizationDim();
  require(axis.has_value() && !info.GetQuantizationScales().empty(),
          "the tensor has no quantised axis");
  return {GetNumElementsAfter(info.GetShape(), axis.value()), info.GetQuantizationScales()};
}

std::unique_ptr<float[]> ToFloatArray(const std::vector<std::uint8_t>& bytes,
                                      const TensorInfo& info) {
  require(bytes.size() == info.GetNumBytes(), "expected " + std::to_string(info.GetNumBytes()) +
                                                  " bytes, found " + std::to_string(bytes.size()));
  using enum armnn::DataType;
  switch (info.GetDataType()) {
    case QAsymmU8: return real_values<std::uint8_t>(bytes, info);
    case QAsymmS8:
    case QSymmS8: return real_values<std::int8_t>(bytes, info);
    case QSymmS16: return real_values<std::int16_t>(bytes, info);
    case Signed32: return real_values<std::int32_t>(bytes, info);
    case Signed64: return real_values<std::int64_t>(bytes, info);
    default:
      throw armnn::InvalidArgumentException(std::string("expected integers, found ") +
                                            armnn::GetDataTypeName(info.GetDataType()));
  }
}

}  // namespace armnnUtils
