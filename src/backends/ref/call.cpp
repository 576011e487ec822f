#include "backends/ref/call.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/memory_account.hpp"
#include "ops/strides.hpp"

namespace dunnock::ref {

void require_room_to_widen(const Shape& shape) {
  if (const MemoryAccount* account = MemoryScope::current()) {
    account->require_room(checked_multiply(shape.element_count(), 2 * sizeof(double)));
  }
}

Integers KernelCall::integers(size_t input) const {
  require_room_to_widen(shape(input));
  return read_integers(view(input));
}

Reals KernelCall::reals(size_t input) const {
  require_room_to_widen(shape(input));
  if (!is_quantized(info(input))) return read_reals(view(input));
  const ops::Encoding encoding = ops::encoding_of(info(input));
  Reals values;
  for (const int64_t stored : integers(input)) values.push_back(ops::to_real(stored, encoding));
  return values;
}

void KernelCall::store(Reals values) const {
  if (is_quantized(results[0])) {
    const ops::Encoding encoding = ops::encoding_of(results[0]);
    for (double& value : values) value = ops::from_real(value, encoding);
  } else if (is_integer(results[0].type)) {
    for (double& value : values) value = std::rint(value);
  }
  write_reals(values, outputs[0]);
}

void KernelCall::store_picked(const Integers& indices, bool largest) const {
  const TensorInfo& x = info(0);
  double bound = (largest ? -1 : 1) * std::numeric_limits<double>::infinity();
  if (x.type == DataType::Bool) bound = largest ? 0 : 1;
  const Tensor fallback(x.type, {});
  write_reals({&bound, 1}, fallback);

  const bool rescales = !same_encoding(x, results[0]);
  const Tensor picked = rescales ? uninitialized_tensor(x.type, result_shape()) : outputs[0];
  const size_t size = size_of(x.type);
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::byte* from = indices[i] == kNoElement ? fallback.bytes().data()
                                                     : view(0).bytes().data() + indices[i] * size;
    copy_bytes(picked.mutable_bytes().data() + i * size, from, size);
  }
  if (!rescales) return;
  const ops::Encoding from = ops::encoding_of(x);
  const ops::Encoding to = ops::encoding_of(results[0]);
  Integers values = read_integers(picked);
  for (int64_t& value : values) value = ops::rescale(value, from, to);
  store(values);
}

Integers ranks_of(const TensorView& tensor, bool largest) {
  using Bounds = std::numeric_limits<int64_t>;
  require_room_to_widen(tensor.shape());
  if (!is_float(tensor.type())) {
    Integers ranks = read_integers(tensor);
    const int64_t sign_bit = tensor.type() == DataType::UInt64 ? Bounds::min() : 0;
    for (int64_t& rank : ranks) rank ^= largest ? sign_bit : ~sign_bit;
    return ranks;
  }
  Integers ranks;
  for (const double value : read_reals(tensor)) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    const int64_t rank = (value > 0) == largest ? magnitude : -magnitude;
    ranks.push_back(std::isnan(value) ? Bounds::max() : rank);
  }
  return ranks;
}

Integers broadcast_indices(const Shape& source, const Shape& target) {
  return strided_indices(target, ops::broadcast_strides(source, target.rank()));
}

Integers strided_indices(const Shape& box, std::span<const int64_t> strides) {
  Integers indices(box.element_count());
  if (indices.empty()) return indices;
  int64_t done = 1;
  for (int axis = box.rank() - 1; axis >= 0; --axis) {
    const int64_t block = done;
    for (; done < block * box[axis]; ++done) indices[done] = indices[done - block] + strides[axis];
  }
  return indices;
}

ScaleIndex::ScaleIndex(const TensorInfo& info)
    : count_(std::max<int64_t>(std::ssize(info.quantization.scales), 1)),
      run_(product(info.shape, count_ > 1 ? info.quantization.axis + 1 : 0, info.shape.rank())) {}

Lines::Lines(const Shape& shape, int axis) {
  axis = ops::normalize_axis(axis, shape.rank());
  length = shape[axis];
  stride = product(shape, axis + 1, shape.rank());
  count = product(shape, 0, axis) * stride;
}

}  // namespace dunnock::ref
