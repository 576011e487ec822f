#include "core/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace {

// On huge pages, a large buffer takes one fault and one TLB entry for each 2 MiB, not 512.
constexpr int64_t kHugePage = int64_t{2} << 20;

}  // namespace

Buffer::Buffer(int64_t size) : size_(size) {
  const bool huge = size >= kHugePage;
  void* data = nullptr;
  if (size < 0 ||
      posix_memalign(&data, huge ? kHugePage : kAlignment, std::max<int64_t>(size, 1)) != 0) {
    fail(ErrorKind::Limit, "there isn't the memory for {} more bytes", size);
  }
  data_.reset(static_cast<std::byte*>(data));
  if (huge) madvise(data, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

Tensor uninitialized_tensor(DataType type, const Shape& shape) {
  if (!shape.is_static()) {
    fail(ErrorKind::InvalidArgument, "a tensor can't have the shape {}", to_string(shape));
  }
  auto buffer = std::make_shared<Buffer>(byte_count(type, shape));
  const MutableTensorView view = mutable_view_of(type, shape, buffer->data());
  return {view, std::move(buffer)};
}

Tensor zero_tensor(const TensorInfo& info) {
  Tensor zeros(info.type, info.shape);
  return is_quantized(info) ? quantize(zeros, info.type, info.quantization) : zeros;
}

TensorView view_of(DataType type, const Shape& shape, const void* data) {
  return {type, shape, std::span(static_cast<const std::byte*>(data), byte_count(type, shape))};
}

MutableTensorView mutable_view_of(DataType type, const Shape& shape, void* data) {
  return {type, shape, std::span(static_cast<std::byte*>(data), byte_count(type, shape))};
}

void copy_bytes(void* to, const void* from, size_t count) {
  if (count != 0) std::memcpy(to, from, count);
}

}  // namespace dunnock
