// What Types.hpp and the descriptors declare.

#include "armnn/Descriptors.hpp"

#include <algorithm>
#include <numeric>

#include "armnn/TypesUtils.hpp"

namespace armnn {
namespace {

/// An index that counts from the end if it is negative, kept within what a slice can reach.
int within_axis(int index, unsigned int size, int least, int most) {
  return static_cast<int>(std::max<std::int64_t>(
      least, std::min<std::int64_t>(index < 0 ? index + std::int64_t{size} : index, most)));
}

bool has_bit(std::int32_t mask, unsigned int axis) { return (mask >> axis & 1) != 0; }

}  // namespace

const char* GetLayerTypeAsCString(LayerType type) {
#define DUNNOCK_ARMNN_NAME(name) #name,
  return detail::name_at({DUNNOCK_ARMNN_LAYER_TYPES(DUNNOCK_ARMNN_NAME)},
                         static_cast<std::size_t>(type));
#undef DUNNOCK_ARMNN_NAME
}

PermutationVector::PermutationVector(const ValueType* axes, SizeType size) : size_(size) {
  ArrayType all{};
  std::iota(all.begin(), all.end(), 0);
  if (size > all.size() || (size > 0 && axes == nullptr) ||
      !std::is_permutation(axes, axes + size, all.begin())) {
    throw InvalidArgumentException("a permutation must hold each of its " + std::to_string(size) +
                                   " axes once, and have at most " + std::to_string(all.size()));
  }
  std::copy_n(axes, size, axes_.begin());
}

PermutationVector::ValueType PermutationVector::operator[](SizeType index) const {
  if (index < size_) return axes_[index];
  throw InvalidArgumentException("a permutation of " + std::to_string(size_) +
                                 " axes has no index " + std::to_string(index));
}

bool PermutationVector::IsInverse(const PermutationVector& other) const {
  SizeType index = 0;
  return size_ == other.size_ && std::all_of(other.begin(), other.end(), [&](ValueType axis) {
           return axes_[axis] == index++;
         });
}

Status OriginsDescriptor::SetViewOriginCoord(std::uint32_t view, std::uint32_t axis,
                                             std::uint32_t value) {
  if (view >= origins_.size() || axis >= rank_) return Status::Failure;
  origins_[view][axis] = value;
  return Status::Success;
}

void OriginsDescriptor::ReorderOrigins(const unsigned int* order, unsigned int count) {
  if (count != origins_.size() ||
      std::any_of(order, order + count, [&](unsigned int view) { return view >= count; })) {
    throw InvalidArgumentException("the new order must name each of the " +
                                   std::to_string(origins_.size()) + " views");
  }
  const auto old = origins_;
  for (unsigned int view = 0; view < count; ++view) origins_[view] = old[order[view]];
}

OriginsDescriptor detail::joined(const std::vector<TensorShape>& shapes, unsigned int axis) {
  if (shapes.size() < 2) throw InvalidArgumentException("a concatenation needs two inputs or more");
  OriginsDescriptor descriptor(shapes.size(), shapes[0].GetNumDimensions());
  descriptor.SetConcatAxis(axis);
  std::uint32_t start = 0;
  for (std::size_t view = 0; view < shapes.size(); ++view) {
    TensorShape like_first = shapes[view];
    like_first[axis] = shapes[0][axis];
    if (like_first != shapes[0]) {
      std::ostringstream text;
      text << shapes[0] << " and " << shapes[view] << " can't be joined along axis " << axis;
      throw InvalidArgumentException(text.str());
    }
    descriptor.SetViewOriginCoord(view, axis, start);
    start += shapes[view][axis];
  }
  return descriptor;
}

int StridedSliceDescriptor::GetStartForAxis(const TensorShape& input, unsigned int axis) const {
  const int last = static_cast<int>(input[axis]) - 1;
  if (has_bit(m_BeginMask, axis)) return m_Stride.at(axis) > 0 ? 0 : last;
  return within_axis(m_Begin.at(axis), input[axis], 0, last);
}

int StridedSliceDescriptor::GetStopForAxis(const TensorShape& input, unsigned int axis,
                                           int start) const {
  const int size = static_cast<int>(input[axis]);
  if (has_bit(m_ShrinkAxisMask, axis)) return start + 1;
  const int back = m_Stride.at(axis) > 0 ? 0 : 1;
  if (has_bit(m_EndMask, axis)) return back == 0 ? size : -1;
  return within_axis(m_End.at(axis), input[axis], -back, size - back);
}

std::pair<unsigned int, unsigned int> BatchMatMulDescriptor::GetAxesToMul(
    DataLayout layout, const TensorShape& shape) {
  const bool ends_in_channels = layout == DataLayout::NHWC || layout == DataLayout::NDHWC;
  const unsigned int end = shape.GetNumDimensions() - (ends_in_channels ? 1 : 0);
  return {end - 2, end - 1};
}

std::vector<unsigned int> BatchMatMulDescriptor::GetAxesNotMul(DataLayout layout,
                                                               const TensorShape& shape) {
  const auto [rows, columns] = GetAxesToMul(layout, shape);
  std::vector<unsigned int> axes;
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    if (axis != rows && axis != columns) axes.push_back(axis);
  }
  return axes;
}

PermutationVector BatchMatMulDescriptor::GetPermuteVec(DataLayout layout,
                                                       const TensorShape& shape) {
  const auto [rows, columns] = GetAxesToMul(layout, shape);
  std::vector<unsigned int> axes(shape.GetNumDimensions());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes.at(rows), axes.at(columns));
  return {axes.data(), shape.GetNumDimensions()};
}

}  // namespace armnn
