#include "backends/cpu/byte_softmax.hpp"

#include <algorithm>

#include "backends/cpu/families.hpp"
#include "ops/quantized_reduction.hpp"

namespace dunnock::cpu {
namespace {

/// Short rows go together until they have so many elements, whose powers are 4 KiB.
constexpr int64_t kElementsTogether = kMostShortSoftmaxRows * kShortSoftmaxUnit;

}  // namespace

const LookUpKernels& look_up_kernels(Isa isa) {
  const ByteTableKernels& table = kernels<ByteTableKernels>(isa);
  return isa.has({Feature::Avx512Vbmi}) ? table.permuting : table.shuffling;
}

ByteSoftmax::ByteSoftmax(const op::Softmax& op, const TensorInfo& input, const TensorInfo& output,
                         int64_t length, Isa isa)
    : tables_{length, static_cast<uint8_t>(range_of(input.type).low), stored_of(output),
              ops::encoding_of(output)},
      kernels_(&kernels<ByteTableKernels>(isa)),
      look_ups_(&look_up_kernels(isa)),
      is_long_(length >= look_ups_->long_row) {
  const std::vector<int32_t> powers =
      ops::softmax_table(op.beta, ops::encoding_of(input), tables_.encoding);
  std::ranges::copy(powers, tables_.powers);
  std::ranges::reverse_copy(powers, tables_.rising);
  tables_.reach = std::ranges::find(powers, powers.back()) - powers.begin();
  for (int plane = 0; plane < 3; ++plane) {
    std::ranges::transform(powers, tables_.planes[plane],
                           [&](int32_t power) { return power >> (8 * plane); });
    look_ups_->arrange(tables_.planes[plane], 255);
  }
}

int64_t ByteSoftmax::scratch_bytes(int64_t stride) const {
  const int64_t elements = is_long_ ? 0 : std::max(stride, kElementsTogether);
  return checked_multiply(elements + elements / kShortSoftmaxUnit, sizeof(int32_t));
}

void ByteSoftmax::run(const std::byte* from, std::byte* to, int64_t rows, int64_t stride,
                      std::byte* scratch) const {
  if (tables_.length == 0) return;
  const auto* x = reinterpret_cast<const uint8_t*>(from);
  auto* y = reinterpret_cast<uint8_t*>(to);
  if (is_long_) return look_ups_->softmax(tables_, x, y, rows, stride);
  const int64_t together = std::max<int64_t>(kElementsTogether / stride, 1);
  for (int64_t row = 0; row < rows; row += together) {
    kernels_->softmax_by_entries(tables_, x + row * stride, y + row * stride,
                                 std::min(together, rows - row), stride,
                                 reinterpret_cast<int32_t*>(scratch));
  }
}

}  // namespace dunnock::cpu
