#pragma once

// The settings of the layers that only move elements.

#include "armnn/descriptors/base.hpp"

namespace armnn {

struct ReshapeDescriptor : BaseDescriptor {
  ReshapeDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ReshapeDescriptor(const TensorShape& target_shape) : m_TargetShape(target_shape) {}

  TensorShape m_TargetShape;
  DUNNOCK_ARMNN_COMPARE(ReshapeDescriptor, m_TargetShape)
};

struct BroadcastToDescriptor : BaseDescriptor {
  BroadcastToDescriptor() = default;
  explicit BroadcastToDescriptor(const TensorShape& broadcast_to_shape)
      : m_BroadcastToShape(broadcast_to_shape) {}

  TensorShape m_BroadcastToShape;
  DUNNOCK_ARMNN_COMPARE(BroadcastToDescriptor, m_BroadcastToShape)
};

struct TileDescriptor : BaseDescriptor {
  TileDescriptor() = default;
  explicit TileDescriptor(std::vector<std::uint32_t> multiples)
      : m_Multiples(std::move(multiples)) {}

  std::vector<std::uint32_t> m_Multiples;
  DUNNOCK_ARMNN_COMPARE(TileDescriptor, m_Multiples)
};

/// For each axis of the input, the axis of the output that it becomes.
struct PermuteDescriptor : BaseDescriptor {
  PermuteDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  PermuteDescriptor(const PermutationVector& dim_mappings) : m_DimMappings(dim_mappings) {}

  PermutationVector m_DimMappings;
  DUNNOCK_ARMNN_COMPARE(PermuteDescriptor, m_DimMappings)
};

/// For each axis of the output, the axis of the input that it comes from.
struct TransposeDescriptor : BaseDescriptor {
  TransposeDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  TransposeDescriptor(const PermutationVector& dim_mappings) : m_DimMappings(dim_mappings) {}

  PermutationVector m_DimMappings;
  DUNNOCK_ARMNN_COMPARE(TransposeDescriptor, m_DimMappings)
};

struct ChannelShuffleDescriptor : BaseDescriptor {
  ChannelShuffleDescriptor() = default;
  ChannelShuffleDescriptor(std::uint32_t num_groups, std::uint32_t axis)
      : m_NumGroups(num_groups), m_Axis(axis) {}

  std::uint32_t m_NumGroups = 0;
  std::uint32_t m_Axis = 0;
  DUNNOCK_ARMNN_COMPARE(ChannelShuffleDescriptor, m_NumGroups, m_Axis)
};

struct PadDescriptor : BaseDescriptor {
  PadDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  PadDescriptor(detail::Margins pad_list, float pad_value = 0,
                PaddingMode padding_mode = PaddingMode::Constant)
      : m_PadList(std::move(pad_list)), m_PadValue(pad_value), m_PaddingMode(padding_mode) {}

  detail::Margins m_PadList;
  float m_PadValue = 0;
  PaddingMode m_PaddingMode = PaddingMode::Constant;
  DUNNOCK_ARMNN_COMPARE(PadDescriptor, m_PadList, m_PadValue, m_PaddingMode)
};

struct SliceDescriptor : BaseDescriptor {
  SliceDescriptor() = default;
  SliceDescriptor(std::vector<unsigned int> begin, std::vector<unsigned int> size)
      : m_Begin(std::move(begin)), m_Size(std::move(size)) {}

  std::vector<unsigned int> m_Begin;
  std::vector<unsigned int> m_Size;
  DUNNOCK_ARMNN_COMPARE(SliceDescriptor, m_Begin, m_Size)
};

struct StridedSliceDescriptor : BaseDescriptor {
  StridedSliceDescriptor() = default;
  StridedSliceDescriptor(std::vector<int> begin, std::vector<int> end, std::vector<int> stride)
      : m_Begin(std::move(begin)), m_End(std::move(end)), m_Stride(std::move(stride)) {}

  /// The first index along an axis, and the one at which the slice stops.
  int GetStartForAxis(const TensorShape& input, unsigned int axis) const;
  int GetStopForAxis(const TensorShape& input, unsigned int axis, int start) const;

  std::vector<int> m_Begin;
  std::vector<int> m_End;
  std::vector<int> m_Stride;
  std::int32_t m_BeginMask = 0;
  std::int32_t m_EndMask = 0;
  std::int32_t m_ShrinkAxisMask = 0;
  std::int32_t m_EllipsisMask = 0;
  std::int32_t m_NewAxisMask = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(StridedSliceDescriptor, m_Begin, m_End, m_Stride, m_BeginMask, m_EndMask,
                        m_ShrinkAxisMask, m_EllipsisMask, m_NewAxisMask, m_DataLayout)
};

struct StackDescriptor : BaseDescriptor {
  StackDescriptor() = default;
  StackDescriptor(std::uint32_t axis, std::uint32_t num_inputs, const TensorShape& input_shape)
      : m_Axis(axis), m_NumInputs(num_inputs), m_InputShape(input_shape) {}

  std::uint32_t m_Axis = 0;
  std::uint32_t m_NumInputs = 0;
  TensorShape m_InputShape;
  DUNNOCK_ARMNN_COMPARE(StackDescriptor, m_Axis, m_NumInputs, m_InputShape)
};

struct GatherDescriptor : BaseDescriptor {
  GatherDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  GatherDescriptor(std::int32_t axis) : m_Axis(axis) {}

  std::int32_t m_Axis = 0;
  DUNNOCK_ARMNN_COMPARE(GatherDescriptor, m_Axis)
};

/// Without m_InputEnabled, the first input is a shape, and the updates go into zeros.
struct ScatterNdDescriptor : BaseDescriptor {
  ScatterNdDescriptor() = default;
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled)
      : m_Function(function), m_InputEnabled(input_enabled) {}
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled, std::int32_t axis)
      : m_Function(function), m_InputEnabled(input_enabled), m_Axis(axis), m_AxisEnabled(true) {}

  ScatterNdFunction m_Function = ScatterNdFunction::Update;
  bool m_InputEnabled = true;
  std::int32_t m_Axis = 0;
  bool m_AxisEnabled = false;
  DUNNOCK_ARMNN_COMPARE(ScatterNdDescriptor, m_Function, m_InputEnabled, m_Axis, m_AxisEnabled)
};

struct BatchToSpaceNdDescriptor : BaseDescriptor {
  BatchToSpaceNdDescriptor() = default;
  BatchToSpaceNdDescriptor(std::vector<unsigned int> block_shape, detail::Margins crops)
      : m_BlockShape(std::move(block_shape)), m_Crops(std::move(crops)) {}

  std::vector<unsigned int> m_BlockShape{1, 1};
  detail::Margins m_Crops{{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(BatchToSpaceNdDescriptor, m_BlockShape, m_Crops, m_DataLayout)
};

struct SpaceToBatchNdDescriptor : BaseDescriptor {
  SpaceToBatchNdDescriptor() = default;
  SpaceToBatchNdDescriptor(std::vector<unsigned int> block_shape, detail::Margins pad_list)
      : m_BlockShape(std::move(block_shape)), m_PadList(std::move(pad_list)) {}

  std::vector<unsigned int> m_BlockShape{1, 1};
  detail::Margins m_PadList{{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(SpaceToBatchNdDescriptor, m_BlockShape, m_PadList, m_DataLayout)
};

struct SpaceToDepthDescriptor : BaseDescriptor {
  SpaceToDepthDescriptor() = default;
  SpaceToDepthDescriptor(unsigned int block_size, DataLayout data_layout)
      : m_BlockSize(block_size), m_DataLayout(data_layout) {}

  unsigned int m_BlockSize = 1;
  DataLayout m_DataLayout = DataLayout::NHWC;
  DUNNOCK_ARMNN_COMPARE(SpaceToDepthDescriptor, m_BlockSize, m_DataLayout)
};
using DepthToSpaceDescriptor = SpaceToDepthDescriptor;

/// Where each part starts in the whole. An index that is out of range fails, or gives null.
struct OriginsDescriptor : BaseDescriptor {
  OriginsDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  OriginsDescriptor(std::uint32_t views, std::uint32_t rank = 4)
      : rank_(rank), origins_(views, std::vector<std::uint32_t>(rank)) {}

  std::uint32_t GetNumViews() const { return static_cast<std::uint32_t>(origins_.size()); }
  std::uint32_t GetNumDimensions() const { return rank_; }
  const std::uint32_t* GetViewOrigin(std::uint32_t view) const {
    return view < origins_.size() ? origins_[view].data() : nullptr;
  }
  Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value);
  /// View i becomes what view `order[i]` was.
  void ReorderOrigins(const unsigned int* order, unsigned int count);
  unsigned int GetConcatAxis() const { return axis_; }
  void SetConcatAxis(unsigned int axis) { axis_ = axis; }
  DUNNOCK_ARMNN_COMPARE(OriginsDescriptor, axis_, rank_, origins_)

 private:
  unsigned int axis_ = 1;
  std::uint32_t rank_ = 0;
  std::vector<std::vector<std::uint32_t>> origins_;
};
using ConcatDescriptor = OriginsDescriptor;
using MergerDescriptor = OriginsDescriptor;

/// Where each part starts in the whole, and its shape.
struct ViewsDescriptor : BaseDescriptor {
  ViewsDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ViewsDescriptor(std::uint32_t views, std::uint32_t rank = 4)
      : origins_(views, rank), sizes_(views, rank) {}

  std::uint32_t GetNumViews() const { return origins_.GetNumViews(); }
  std::uint32_t GetNumDimensions() const { return origins_.GetNumDimensions(); }
  const OriginsDescriptor& GetOrigins() const { return origins_; }
  const std::uint32_t* GetViewOrigin(std::uint32_t view) const {
    return origins_.GetViewOrigin(view);
  }
  const std::uint32_t* GetViewSizes(std::uint32_t view) const { return sizes_.GetViewOrigin(view); }
  Status SetViewOriginCoord(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    return origins_.SetViewOriginCoord(view, axis, value);
  }
  Status SetViewSize(std::uint32_t view, std::uint32_t axis, std::uint32_t value) {
    return sizes_.SetViewOriginCoord(view, axis, value);
  }
  bool HasAxis() const { return axis_.has_value(); }
  std::int32_t GetAxis() const { return axis_ ? axis_.value() : 0; }
  void SetAxis(std::int32_t axis) { axis_ = axis; }
  DUNNOCK_ARMNN_COMPARE(ViewsDescriptor, origins_, sizes_)

 private:
  OriginsDescriptor origins_;
  OriginsDescriptor sizes_;
  Optional<std::int32_t> axis_;
};
using SplitterDescriptor = ViewsDescriptor;

namespace detail {
OriginsDescriptor joined(const std::vector<TensorShape>& shapes, unsigned int axis);
}

/// Throws InvalidArgumentException unless there are two shapes or more, which differ along `axis`
/// alone.
template <typename Shapes>
OriginsDescriptor CreateDescriptorForConcatenation(Shapes first, Shapes last, unsigned int axis) {
  return detail::joined(std::vector<TensorShape>(first, last), axis);
}

}  // namespace armnn
