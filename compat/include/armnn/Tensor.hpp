#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "armnn/Exceptions.hpp"
#include "armnn/Optional.hpp"
#include "armnn/Types.hpp"

namespace armnn {

/// Misuse throws InvalidArgumentException.
class TensorShape {
 public:
  TensorShape() = default;
  explicit TensorShape(unsigned int rank, bool specified = true) { resize(rank, specified); }
  TensorShape(unsigned int rank, const unsigned int* sizes, const bool* specified = nullptr)
      : TensorShape(rank) {
    require(sizes != nullptr, "a shape's sizes must not be null");
    for (unsigned int axis = 0; axis < rank; ++axis) {
      specified_[axis] = specified == nullptr || specified[axis];
      sizes_[axis] = specified_[axis] ? sizes[axis] : 0;
    }
  }
  TensorShape(std::initializer_list<unsigned int> sizes)
      : TensorShape(static_cast<unsigned int>(sizes.size()), sizes.begin()) {}
  TensorShape(std::initializer_list<unsigned int> sizes, std::initializer_list<bool> specified) {
    require(sizes.size() == specified.size(), "a shape needs as many flags as sizes");
    *this = TensorShape(static_cast<unsigned int>(sizes.size()), sizes.begin(), specified.begin());
  }
  explicit TensorShape(Dimensionality dimensionality) {
    require(dimensionality != Dimensionality::Specified, "a specified shape needs its sizes");
    if (dimensionality == Dimensionality::Scalar) *this = TensorShape({1});
    dimensionality_ = dimensionality;
  }

  unsigned int operator[](unsigned int axis) const { return sizes_[known(axis)]; }
  unsigned int& operator[](unsigned int axis) { return sizes_[known(axis)]; }
  bool operator==(const TensorShape& other) const {
    return dimensionality_ == other.dimensionality_ && rank_ == other.rank_ &&
           sizes_ == other.sizes_ && specified_ == other.specified_;
  }
  bool operator!=(const TensorShape& other) const { return !(*this == other); }

  Dimensionality GetDimensionality() const { return dimensionality_; }
  unsigned int GetNumDimensions() const {
    require(dimensionality_ != Dimensionality::NotSpecified, "the shape's rank isn't specified");
    return rank_;
  }
  /// The product of the sizes that are specified, or 0 if none is.
  unsigned int GetNumElements() const {
    unsigned int count = IsAtLeastOneDimensionSpecified() ? 1 : 0;
    for (unsigned int axis = 0; axis < rank_; ++axis) count *= specified_[axis] ? sizes_[axis] : 1;
    return count;
  }
  bool GetDimensionSpecificity(unsigned int axis) const { return specified_[checked(axis)]; }
  bool AreAllDimensionsSpecified() const { return specified_count() == rank_; }
  bool IsAtLeastOneDimensionSpecified() const { return specified_count() > 0; }

  void SetNumDimensions(unsigned int rank, bool specified = false) {
    require(dimensionality_ == Dimensionality::NotSpecified, "the shape already has a rank");
    resize(rank, specified);
  }
  void SetDimensionSize(unsigned int axis, unsigned int size) {
    sizes_[checked(axis)] = size;
    specified_[axis] = true;
  }

 private:
  static void require(bool holds, const char* message) {
    ConditionalThrow<InvalidArgumentException>(holds, message);
  }
  void resize(unsigned int rank, bool specified) {
    if (rank == 0 || rank > MaxNumOfTensorDimensions) {
      throw InvalidArgumentException("a shape has 1 to " +
                                     std::to_string(MaxNumOfTensorDimensions) +
                                     " dimensions, not " + std::to_string(rank));
    }
    dimensionality_ = Dimensionality::Specified;
    rank_ = rank;
    std::fill_n(specified_.begin(), rank, specified);
  }
  unsigned int checked(unsigned int axis) const {
    if (axis < GetNumDimensions()) return axis;
    throw InvalidArgumentException("a shape of " + std::to_string(rank_) +
                                   " dimensions has no dimension " + std::to_string(axis));
  }
  unsigned int known(unsigned int axis) const {
    require(GetDimensionSpecificity(axis), "that dimension's size isn't specified");
    return axis;
  }
  unsigned int specified_count() const {
    return static_cast<unsigned int>(
        std::count(specified_.begin(), specified_.begin() + GetNumDimensions(), true));
  }

  std::array<unsigned int, MaxNumOfTensorDimensions> sizes_{};
  std::array<bool, MaxNumOfTensorDimensions> specified_{};
  unsigned int rank_ = 0;
  Dimensionality dimensionality_ = Dimensionality::Specified;
};

class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(const TensorShape& shape, DataType type, float scale = 1, std::int32_t offset = 0,
             bool constant = false)
      : shape_(shape), type_(type), scales_{scale}, offset_(offset), constant_(constant) {}
  TensorInfo(const TensorShape& shape, DataType type, const std::vector<float>& scales,
             unsigned int axis, bool constant = false)
      : shape_(shape), type_(type), scales_(scales), axis_(axis), constant_(constant) {}
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type, float scale = 1,
             std::int32_t offset = 0, bool constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scale, offset, constant) {}
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type,
             const std::vector<float>& scales, unsigned int axis, bool constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scales, axis, constant) {}

  bool operator==(const TensorInfo& other) const {
    return shape_ == other.shape_ && type_ == other.type_ && scales_ == other.scales_ &&
           offset_ == other.offset_ && axis_ == other.axis_ && constant_ == other.constant_;
  }
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }

  const TensorShape& GetShape() const { return shape_; }
  TensorShape& GetShape() { return shape_; }
  void SetShape(const TensorShape& shape) { shape_ = shape; }
  unsigned int GetNumDimensions() const { return shape_.GetNumDimensions(); }
  unsigned int GetNumElements() const { return shape_.GetNumElements(); }
  unsigned int GetNumBytes() const { return GetNumElements() * GetDataTypeSize(type_); }

  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) { type_ = type; }
  bool IsConstant() const { return constant_; }
  void SetConstant(bool constant = true) { constant_ = constant; }

  bool IsQuantized() const { return IsQuantizedType(type_); }
  bool HasMultipleQuantizationScales() const { return scales_.size() > 1; }
  bool HasPerAxisQuantization() const { return scales_.size() > 1 || axis_.has_value(); }
  std::vector<float> GetQuantizationScales() const { return scales_; }
  void SetQuantizationScales(const std::vector<float>& scales) { scales_ = scales; }
  float GetQuantizationScale() const { return scales_.empty() ? 1 : scales_[0]; }
  void SetQuantizationScale(float scale) { scales_ = {scale}; }
  std::int32_t GetQuantizationOffset() const { return offset_; }
  void SetQuantizationOffset(std::int32_t offset) { offset_ = offset; }
  Optional<unsigned int> GetQuantizationDim() const { return axis_; }
  void SetQuantizationDim(const Optional<unsigned int>& axis) { axis_ = axis; }

  /// Whether the same stored value means the same in both.
  bool IsTypeSpaceMatch(const TensorInfo& other) const {
    return type_ == other.type_ &&
           (!IsQuantized() || (scales_ == other.scales_ && offset_ == other.offset_));
  }

 private:
  TensorShape shape_;
  DataType type_ = DataType::Float32;
  std::vector<float> scales_;
  std::int32_t offset_ = 0;
  Optional<unsigned int> axis_;
  bool constant_ = false;
};

/// A description, and the caller's memory.
template <typename Memory>
class BaseTensor {
 public:
  BaseTensor() = default;
  BaseTensor(const TensorInfo& info, Memory memory) : info_(info), memory_(memory) {}

  const TensorInfo& GetInfo() const { return info_; }
  TensorInfo& GetInfo() { return info_; }
  const TensorShape& GetShape() const { return info_.GetShape(); }
  TensorShape& GetShape() { return info_.GetShape(); }
  DataType GetDataType() const { return info_.GetDataType(); }
  unsigned int GetNumDimensions() const { return info_.GetNumDimensions(); }
  unsigned int GetNumElements() const { return info_.GetNumElements(); }
  unsigned int GetNumBytes() const { return info_.GetNumBytes(); }
  Memory GetMemoryArea() const { return memory_; }

 private:
  TensorInfo info_;
  Memory memory_ = nullptr;
};

class Tensor : public BaseTensor<void*> {
 public:
  using BaseTensor::BaseTensor;
};

/// Its description needn't be marked as constant first, since programs for 20.08 don't do that.
class ConstTensor : public BaseTensor<const void*> {
 public:
  ConstTensor() { GetInfo().SetConstant(); }
  ConstTensor(const TensorInfo& info, const void* memory) : BaseTensor(info, memory) {
    GetInfo().SetConstant();
  }
  // NOLINTNEXTLINE(google-explicit-constructor)
  ConstTensor(const Tensor& tensor) : ConstTensor(tensor.GetInfo(), tensor.GetMemoryArea()) {}
  template <typename Container, typename Element = typename Container::value_type>
  ConstTensor(const TensorInfo& info, const Container& values) : ConstTensor(info, values.data()) {
    const std::size_t bytes = values.size() * sizeof(Element);
    if (bytes != info.GetNumBytes()) {
      throw InvalidArgumentException("the tensor needs " + std::to_string(info.GetNumBytes()) +
                                     " bytes, but its container has " + std::to_string(bytes));
    }
  }
};

using BindingPointInfo = std::pair<LayerBindingId, TensorInfo>;
using InputTensors = std::vector<std::pair<LayerBindingId, ConstTensor>>;
using OutputTensors = std::vector<std::pair<LayerBindingId, Tensor>>;

}  // namespace armnn
