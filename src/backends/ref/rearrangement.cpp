#include "ops/rearrangement.hpp"

#include <cstring>

#include "backends/ref/kernels.hpp"

namespace dunnock::ref {
namespace {

template <int64_t Size>
void copy_elements(std::span<const ops::CopyAxis> axes, const std::byte* from, std::byte* to) {
  const ops::CopyAxis axis = axes.front();
  for (int64_t i = 0; i < axis.size; ++i) {
    const std::byte* source = from + i * axis.from_stride * Size;
    std::byte* destination = to + i * axis.to_stride * Size;
    if (axes.size() == 1) {
      std::memcpy(destination, source, Size);
    } else {
      copy_elements<Size>(axes.subspan(1), source, destination);
    }
  }
}

}  // namespace

void rearrange(const Operator& op, const KernelCall& call) {
  const auto size = static_cast<int64_t>(size_of(call.results[0].type));
  for (const ops::StridedCopy& copy : ops::copies_of(op, call.inputs, call.results)) {
    const TensorInfo& result = call.results[copy.output];
    const bool is_zero = copy.input == ops::kZeroSource;
    const Tensor zero = is_zero ? zero_tensor({result.type, {}, result.quantization}) : Tensor();
    const TensorView& source = is_zero ? zero : call.view(copy.input);
    const std::byte* from = source.bytes().data() + copy.from_offset * size;
    std::byte* to = call.outputs[copy.output].mutable_bytes().data() + copy.to_offset * size;
    switch (size) {
      case 1: copy_elements<1>(copy.axes, from, to); break;
      case 2: copy_elements<2>(copy.axes, from, to); break;
      case 4: copy_elements<4>(copy.axes, from, to); break;
      default: copy_elements<8>(copy.axes, from, to);
    }
  }
}

}  // namespace dunnock::ref
