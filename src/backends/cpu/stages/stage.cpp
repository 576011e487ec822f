#include "backends/cpu/stages/stage.hpp"

#include <utility>

#include "core/memory.hpp"
#include "core/types.hpp"

namespace dunnock::cpu {

Tiling tiling_of(const TensorInfo& output) {
  const int rank = output.shape.rank();
  return {.pixels = product(output.shape, 0, std::max(rank - 1, 0)),
          .columns = rank > 0 ? output.shape[-1] : 1,
          .element_size = static_cast<int64_t>(size_of(output.type))};
}

Tiling window_tiling(const ops::WindowGeometry& geometry, int64_t element_size) {
  const auto& [batch, depth, height, width, inputs, outputs, groups] = geometry;
  const int64_t image = height.output * width.output;
  const bool keeps_images =
      depth.size == 1 && depth.stride == 1 && depth.pad_before == 0 && depth.input == depth.output;
  return {.pixels = batch * depth.output * image,
          .columns = outputs,
          .element_size = element_size,
          .row = width.output,
          .image = image,
          .local_inputs = keeps_images && height.input * width.input > 0 ? 1U : 0U,
          // A stride that no second row uses may be too large to multiply.
          .reach = RowReach{height.input, width.input, height.output > 1 ? height.stride : 1,
                            height.pad_before, (height.size - 1) * height.dilation + 1}};
}

int64_t ScratchLayout::add(int64_t bytes) {
  const int64_t end = checked_add(checked_add(bytes_, bytes), kAlignment - 1);
  return std::exchange(bytes_, end / kAlignment * kAlignment);
}

}  // namespace dunnock::cpu
