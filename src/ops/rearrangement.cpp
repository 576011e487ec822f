#include "ops/rearrangement.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "ops/copies.hpp"

namespace dunnock::ops {
namespace {

bool is_empty(const StridedCopy& copy) {
  return std::ranges::any_of(copy.axes, [](const CopyAxis& axis) { return axis.size == 0; });
}

void tidy(std::vector<CopyAxis>& axes) {
  std::erase_if(axes, [](const CopyAxis& axis) { return axis.size == 1; });
  std::ranges::sort(axes, std::greater{}, &CopyAxis::to_stride);
  size_t count = 0;
  for (const CopyAxis inner : axes) {
    if (count > 0 && axes[count - 1].from_stride == inner.from_stride * inner.size &&
        axes[count - 1].to_stride == inner.to_stride * inner.size) {
      axes[count - 1] = {axes[count - 1].size * inner.size, inner.from_stride, inner.to_stride};
    } else {
      axes[count++] = inner;
    }
  }
  axes.resize(count);
  if (axes.empty()) axes.push_back({1, 1, 1});
}

}  // namespace

void reverse(StridedCopy& copy) {
  std::swap(copy.from_offset, copy.to_offset);
  for (CopyAxis& axis : copy.axes) std::swap(axis.from_stride, axis.to_stride);
}

StridedCopy box_copy(const Shape& box, const Strides& from, const Strides& to) {
  StridedCopy copy;
  copy.axes.reserve(box.rank());
  for (int axis = 0; axis < box.rank(); ++axis)
    copy.axes.push_back({box[axis], from[axis], to[axis]});
  return copy;
}

bool is_rearrangement(const Operator& op) {
  return std::visit([]<typename Op>(const Op&) { return Rearrangement<Op>; }, op);
}

std::vector<StridedCopy> copies_of(const Operator& op, const Operands& inputs,
                                   std::span<const TensorInfo> outputs) {
  const auto has_nothing = [](const TensorInfo& info) { return info.shape.element_count() == 0; };
  if (std::ranges::all_of(outputs, has_nothing)) return {};
  Copies copies = std::visit(
      [&]<typename Op>(const Op& attributes) -> Copies {
        if constexpr (Rearrangement<Op>) {
          return copies_for(attributes, inputs, outputs);
        } else {
          fail(ErrorKind::InvalidArgument, "{} isn't a rearrangement", name_of(op));
        }
      },
      op);
  std::erase_if(copies, is_empty);
  for (StridedCopy& copy : copies) tidy(copy.axes);
  return copies;
}

}  // namespace dunnock::ops
