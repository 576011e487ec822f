#include "formats/armnn/tensors.hpp"

#include <algorithm>
#include <limits>

#include "core/types.hpp"

namespace dunnock::armnn_file {
namespace {

using formats::length_of;

void require_short(size_t length) {
  if (length > size_t{2} * kMaxRank) invalid("a list of {} entries is too long", length);
}

DataType type_of(schema::Type type) {
  switch (type) {
    case schema::Type::Float16: return DataType::Float16;
    case schema::Type::Float32: return DataType::Float32;
    case schema::Type::BFloat16: return DataType::BFloat16;
    case schema::Type::OldQAsymmU8:
    case schema::Type::QAsymmU8: return DataType::UInt8;
    case schema::Type::QAsymmS8:
    case schema::Type::QSymmS8: return DataType::Int8;
    case schema::Type::OldQSymmS16:
    case schema::Type::QSymmS16: return DataType::Int16;
    case schema::Type::Signed32: return DataType::Int32;
    case schema::Type::Signed64: return DataType::Int64;
    case schema::Type::Boolean: return DataType::Bool;
  }
  invalid("{} is no data type", static_cast<int>(type));
}

Shape shape_of(const schema::Info& info) {
  if (info.dimensionality() == schema::Dimensionality::NotSpecified) return Shape::unranked();
  if (info.dimensionality() == schema::Dimensionality::Scalar) return {};
  if (info.dimensionality() != schema::Dimensionality::Specified) {
    invalid("{} is no dimensionality", static_cast<uint32_t>(info.dimensionality()));
  }
  ir::Integers sizes = short_list(info.dimensions());
  if (info.known() != nullptr) {
    if (sizes.size() != length_of(info.known())) {
      invalid("a shape has {} sizes, but flags for {}", sizes.size(), length_of(info.known()));
    }
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (info.known()->Get(axis) == 0) sizes[axis] = kDynamic;
    }
  }
  return Shape(sizes);
}

template <typename T>
std::span<const std::byte> bytes_in(const flatbuffers::Vector<T>* list) {
  if (list == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(list->Data()), list->size() * sizeof(T)};
}

std::span<const std::byte> bytes_in(const schema::Data& data) {
  if (const auto* stored = data.elements_as_Elements8()) return bytes_in(stored->values());
  if (const auto* stored = data.elements_as_Elements16()) return bytes_in(stored->values());
  if (const auto* stored = data.elements_as_Elements32()) return bytes_in(stored->values());
  if (const auto* stored = data.elements_as_Elements64()) return bytes_in(stored->values());
  invalid("a constant has no elements");
}

}  // namespace

ir::Integers short_list(const flatbuffers::Vector<uint32_t>* list) {
  require_short(length_of(list));
  return formats::copy_of<int64_t>(list);
}

ir::Integers short_list(const flatbuffers::Vector<int32_t>* list) {
  require_short(length_of(list));
  return formats::copy_of<int64_t>(list);
}

TensorInfo TensorReader::info(const schema::Info* info) {
  if (info == nullptr) invalid("a tensor's type and shape aren't set");
  TensorInfo read{type_of(info->type()), shape_of(*info)};
  if (!is_integer(read.type) || read.type == DataType::Int64) return read;
  Quantization& quantization = read.quantization;
  spend(length_of(info->scales()));
  quantization.scales = formats::copy_of<float>(info->scales());
  // A channel whose weights are all zeros may have a scale of 0.
  std::ranges::replace(quantization.scales, 0.0F, std::numeric_limits<float>::min());
  if (quantization.empty() && info->scale() != 0) quantization.scales = {info->scale()};
  quantization.zero_points.assign(quantization.scales.size(), info->zero_point());
  const IntegerRange range = range_of(read.type);
  if (!quantization.empty() &&
      (info->zero_point() < range.low || info->zero_point() > range.high)) {
    unsupported("the offset {} isn't a value of {}; quantise over a range that includes 0",
                info->zero_point(), to_string(read.type));
  }
  if (quantization.per_axis()) quantization.axis = static_cast<int>(info->axis());
  return read;
}

Tensor TensorReader::elements(const schema::Data* data) {
  if (data == nullptr) invalid("a constant that it needs is missing");
  const TensorInfo stored = info(data->info());
  const std::span<const std::byte> bytes = bytes_in(*data);
  // Many layers may share the same bytes of the file.
  bytes_ = checked_add(bytes_, std::ssize(bytes));
  if (std::ssize(bytes) > limits_.tensor_bytes || bytes_ > limits_.total_bytes) {
    fail(ErrorKind::Limit, "a constant, {}, is over the limit of {} bytes for one or {} for all",
         to_string(stored), limits_.tensor_bytes, limits_.total_bytes);
  }
  Tensor tensor = file_.tensor(stored.type, stored.shape, bytes);
  if (stored.type != DataType::Bool) return tensor;
  tensor = Tensor(static_cast<const TensorView&>(tensor));
  for (std::byte& flag : tensor.mutable_bytes()) flag = std::byte{flag != std::byte{0}};
  return tensor;
}

}  // namespace dunnock::armnn_file
