#pragma once

// Each descriptor beside its table in a .armnn file. The fields are in the schema's order.

#include "layers/fields.hpp"

namespace armnn::detail {

template <typename Descriptor, typename Settings>
void carry_pads(Fields& f, Descriptor& d, const Settings& s) {
  f(d.m_PadLeft, s.pad_left())(d.m_PadRight, s.pad_right())(d.m_PadTop, s.pad_top());
  f(d.m_PadBottom, s.pad_bottom());
}

template <typename Descriptor, typename Settings>
void carry_convolution(Fields& f, Descriptor& d, const Settings& s) {
  carry_pads(f, d, s);
  f(d.m_StrideX, s.stride_x())(d.m_StrideY, s.stride_y())(d.m_DilationX, s.dilation_x());
  f(d.m_DilationY, s.dilation_y())(d.m_BiasEnabled, s.has_bias())(d.m_DataLayout, s.layout());
}

template <typename Descriptor, typename Settings>
void carry_gates(Fields& f, Descriptor& d, const Settings& s) {
  f(d.m_CifgEnabled, s.coupled())(d.m_PeepholeEnabled, s.has_peephole());
  f(d.m_ProjectionEnabled, s.has_projection())(d.m_LayerNormEnabled, s.has_norm());
}

template <typename Descriptor, typename Settings>
void carry_scales(Fields& f, Descriptor& d, const Settings& s) {
  f(d.m_InputIntermediateScale, s.input_scale())(d.m_ForgetIntermediateScale, s.forget_scale());
  f(d.m_CellIntermediateScale, s.cell_scale())(d.m_OutputIntermediateScale, s.output_scale());
  f(d.m_HiddenStateZeroPoint, s.hidden_zero_point())(d.m_HiddenStateScale, s.hidden_scale());
}

inline void carry(Fields& f, ActivationDescriptor& d, const schema::ActivationSettings& s) {
  f(d.m_Function, s.function())(d.m_A, s.a())(d.m_B, s.b());
}
inline void carry(Fields& f, ElementwiseUnaryDescriptor& d, const schema::UnarySettings& s) {
  f(d.m_Operation, s.operation());
}
inline void carry(Fields& f, ElementwiseBinaryDescriptor& d, const schema::BinarySettings& s) {
  f(d.m_Operation, s.operation());
}
inline void carry(Fields& f, ComparisonDescriptor& d, const schema::ComparisonSettings& s) {
  f(d.m_Operation, s.operation());
}
inline void carry(Fields& f, LogicalBinaryDescriptor& d, const schema::LogicalSettings& s) {
  f(d.m_Operation, s.operation());
}
inline void carry(Fields& f, FillDescriptor& d, const schema::FillSettings& s) {
  f(d.m_Value, s.value());
}
inline void carry(Fields& f, FullyConnectedDescriptor& d, const schema::FullyConnectedSettings& s) {
  f(d.m_BiasEnabled, s.has_bias())(d.m_TransposeWeightMatrix, s.transposed());
  f(d.m_ConstantWeights, s.constant_weights());
}
inline void carry(Fields& f, BatchMatMulDescriptor& d, const schema::MatMulSettings& s) {
  f(d.m_TransposeX, s.transpose_x())(d.m_TransposeY, s.transpose_y())(d.m_AdjointX, s.adjoint_x());
  f(d.m_AdjointY, s.adjoint_y())(d.m_DataLayoutX, s.layout_x())(d.m_DataLayoutY, s.layout_y());
}
inline void carry(Fields& f, ArgMinMaxDescriptor& d, const schema::ArgSettings& s) {
  f(d.m_Function, s.function())(d.m_Axis, s.axis());
}
inline void carry(Fields& f, ReduceDescriptor& d, const schema::ReduceSettings& s) {
  f(d.m_KeepDims, s.keep_dimensions())(d.m_vAxis, s.axes())(d.m_ReduceOperation, s.operation());
}
inline void carry(Fields& f, MeanDescriptor& d, const schema::MeanSettings& s) {
  f(d.m_Axis, s.axes())(d.m_KeepDims, s.keep_dimensions());
}
inline void carry(Fields& f, SoftmaxDescriptor& d, const schema::SoftmaxSettings& s) {
  f(d.m_Beta, s.beta())(d.m_Axis, s.axis());
}
inline void carry(Fields& f, LogSoftmaxDescriptor& d, const schema::LogSoftmaxSettings& s) {
  f(d.m_Beta, s.beta())(d.m_Axis, s.axis());
}
inline void carry(Fields& f, BatchNormalizationDescriptor& d, const schema::BatchNormSettings& s) {
  f(d.m_Eps, s.epsilon())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, InstanceNormalizationDescriptor& d,
                  const schema::InstanceNormSettings& s) {
  f(d.m_Gamma, s.gamma())(d.m_Beta, s.beta())(d.m_Eps, s.epsilon())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, L2NormalizationDescriptor& d, const schema::L2NormSettings& s) {
  f(d.m_DataLayout, s.layout())(d.m_Eps, s.epsilon());
}
inline void carry(Fields& f, NormalizationDescriptor& d, const schema::LocalNormSettings& s) {
  f(d.m_NormChannelType, s.channel())(d.m_NormMethodType, s.method())(d.m_NormSize, s.size());
  f(d.m_Alpha, s.alpha())(d.m_Beta, s.beta())(d.m_K, s.k())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, LstmDescriptor& d, const schema::LstmSettings& s) {
  f(d.m_ActivationFunc, s.activation())(d.m_ClippingThresCell, s.cell_clip());
  f(d.m_ClippingThresProj, s.projection_clip());
  carry_gates(f, d, s);
  f(d.m_TimeMajor, s.time_major());
  carry_scales(f, d, s);
}
inline void carry(Fields& f, QLstmDescriptor& d, const schema::QLstmSettings& s) {
  carry_gates(f, d, s);
  f(d.m_CellClip, s.cell_clip())(d.m_ProjectionClip, s.projection_clip());
  carry_scales(f, d, s);
}
inline void carry(Fields& f, DetectionPostProcessDescriptor& d,
                  const schema::DetectionSettings& s) {
  f(d.m_MaxDetections, s.max_detections());
  f(d.m_MaxClassesPerDetection, s.max_classes_per_detection());
  f(d.m_DetectionsPerClass, s.detections_per_class())(d.m_NmsScoreThreshold, s.score_threshold());
  f(d.m_NmsIouThreshold, s.overlap_threshold())(d.m_NumClasses, s.classes());
  f(d.m_UseRegularNms, s.per_class_suppression())(d.m_ScaleX, s.x_scale());
  f(d.m_ScaleY, s.y_scale())(d.m_ScaleW, s.width_scale())(d.m_ScaleH, s.height_scale());
}
inline void carry(Fields& f, StandInDescriptor& d, const schema::StandInSettings& s) {
  f(d.m_NumInputs, s.inputs())(d.m_NumOutputs, s.outputs());
}
inline void carry(Fields& f, ReshapeDescriptor& d, const schema::List& s) {
  f(d.m_TargetShape, s.values());
}
inline void carry(Fields& f, BroadcastToDescriptor& d, const schema::List& s) {
  f(d.m_BroadcastToShape, s.values());
}
inline void carry(Fields& f, TileDescriptor& d, const schema::List& s) {
  f(d.m_Multiples, s.values());
}
inline void carry(Fields& f, PermuteDescriptor& d, const schema::List& s) {
  f(d.m_DimMappings, s.values());
}
inline void carry(Fields& f, TransposeDescriptor& d, const schema::List& s) {
  f(d.m_DimMappings, s.values());
}
inline void carry(Fields& f, StackDescriptor& d, const schema::StackSettings& s) {
  f(d.m_Axis, s.axis())(d.m_NumInputs, s.count())(d.m_InputShape, s.input_shape());
}
inline void carry(Fields& f, PadDescriptor& d, const schema::PadSettings& s) {
  f(d.m_PadList, s.pads())(d.m_PadValue, s.value())(d.m_PaddingMode, s.mode());
}
inline void carry(Fields& f, SliceDescriptor& d, const schema::SliceSettings& s) {
  f(d.m_Begin, s.begin())(d.m_Size, s.size());
}
inline void carry(Fields& f, StridedSliceDescriptor& d, const schema::StridedSliceSettings& s) {
  f(d.m_Begin, s.begin())(d.m_End, s.end())(d.m_Stride, s.strides());
  f(d.m_BeginMask, s.begin_mask())(d.m_EndMask, s.end_mask());
  f(d.m_ShrinkAxisMask, s.shrink_axis_mask())(d.m_EllipsisMask, s.ellipsis_mask());
  f(d.m_NewAxisMask, s.new_axis_mask())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, SpaceToBatchNdDescriptor& d, const schema::BatchBlockSettings& s) {
  f(d.m_BlockShape, s.block())(d.m_PadList, s.margins())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, BatchToSpaceNdDescriptor& d, const schema::BatchBlockSettings& s) {
  f(d.m_BlockShape, s.block())(d.m_Crops, s.margins())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, SpaceToDepthDescriptor& d, const schema::DepthBlockSettings& s) {
  f(d.m_BlockSize, s.block())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, ChannelShuffleDescriptor& d, const schema::ShuffleSettings& s) {
  f(d.m_Axis, s.axis())(d.m_NumGroups, s.groups());
}
inline void carry(Fields& f, GatherDescriptor& d, const schema::GatherSettings& s) {
  f(d.m_Axis, s.axis());
}
inline void carry(Fields& f, ScatterNdDescriptor& d, const schema::ScatterSettings& s) {
  f(d.m_Function, s.function())(d.m_InputEnabled, s.has_input())(d.m_Axis, s.axis());
  f(d.m_AxisEnabled, s.has_axis());
}
inline void carry(Fields& f, Pooling2dDescriptor& d, const schema::PoolSettings& s) {
  f(d.m_PoolType, s.algorithm());
  carry_pads(f, d, s);
  f(d.m_PoolWidth, s.width())(d.m_PoolHeight, s.height())(d.m_StrideX, s.stride_x());
  f(d.m_StrideY, s.stride_y())(d.m_OutputShapeRounding, s.rounding());
  f(d.m_PaddingMethod, s.padding())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, Pooling3dDescriptor& d, const schema::Pool3dSettings& s) {
  f(d.m_PoolType, s.algorithm());
  carry_pads(f, d, s);
  f(d.m_PadFront, s.pad_front())(d.m_PadBack, s.pad_back())(d.m_PoolWidth, s.width());
  f(d.m_PoolHeight, s.height())(d.m_PoolDepth, s.depth())(d.m_StrideX, s.stride_x());
  f(d.m_StrideY, s.stride_y())(d.m_StrideZ, s.stride_z())(d.m_OutputShapeRounding, s.rounding());
  f(d.m_PaddingMethod, s.padding())(d.m_DataLayout, s.layout());
}
inline void carry(Fields& f, ResizeDescriptor& d, const schema::ResizeSettings& s) {
  f(d.m_TargetHeight, s.height())(d.m_TargetWidth, s.width())(d.m_Method, s.method());
  f(d.m_DataLayout, s.layout())(d.m_AlignCorners, s.align_corners());
  f(d.m_HalfPixelCenters, s.half_pixel());
}
inline void carry(Fields& f, ResizeDescriptor& d, const schema::BilinearSettings& s) {
  f(d.m_TargetWidth, s.width())(d.m_TargetHeight, s.height())(d.m_DataLayout, s.layout());
  f(d.m_AlignCorners, s.align_corners())(d.m_HalfPixelCenters, s.half_pixel());
  d.m_Method = ResizeMethod::Bilinear;
}
inline void carry(Fields& f, Convolution2dDescriptor& d, const schema::ConvolutionSettings& s) {
  carry_convolution(f, d, s);
}
inline void carry(Fields& f, DepthwiseConvolution2dDescriptor& d,
                  const schema::ConvolutionSettings& s) {
  carry_convolution(f, d, s);
}
inline void carry(Fields& f, Convolution3dDescriptor& d, const schema::Convolution3dSettings& s) {
  carry_pads(f, d, s);
  f(d.m_PadFront, s.pad_front())(d.m_PadBack, s.pad_back())(d.m_StrideX, s.stride_x());
  f(d.m_StrideY, s.stride_y())(d.m_StrideZ, s.stride_z())(d.m_DilationX, s.dilation_x());
  f(d.m_DilationY, s.dilation_y())(d.m_DilationZ, s.dilation_z())(d.m_BiasEnabled, s.has_bias());
  f(d.m_DataLayout, s.layout());
}

/// The field that Arm NN's files lack counts only if it has sizes.
inline void carry(Fields& f, TransposeConvolution2dDescriptor& d,
                  const schema::TransposedSettings& s) {
  carry_pads(f, d, s);
  f(d.m_StrideX, s.stride_x())(d.m_StrideY, s.stride_y())(d.m_BiasEnabled, s.has_bias());
  f(d.m_DataLayout, s.layout());
  if (f.reads() || d.m_OutputShapeEnabled) f(d.m_OutputShape, s.output_shape());
  if (f.reads()) d.m_OutputShapeEnabled = !d.m_OutputShape.empty();
}

using Rows = std::vector<std::vector<std::uint32_t>>;

/// The views' origins or their sizes, as `get` gives them.
template <typename Get>
Rows rows_of(const OriginsDescriptor& views, const Get& get) {
  Rows rows;
  for (std::uint32_t view = 0; view < views.GetNumViews(); ++view) {
    rows.emplace_back(get(view), get(view) + views.GetNumDimensions());
  }
  return rows;
}

inline void require_rows(const Rows& rows, std::uint32_t count, std::uint32_t rank) {
  const auto is_whole = [&](const std::vector<std::uint32_t>& row) { return row.size() == rank; };
  if (rows.size() == count && rank <= MaxNumOfTensorDimensions &&
      std::ranges::all_of(rows, is_whole))
    return;
  throw InvalidArgumentException("it doesn't list " + std::to_string(count) + " views of " +
                                 std::to_string(rank) + " dimensions");
}

inline void carry(Fields& f, OriginsDescriptor& d, const schema::Origins& s) {
  std::uint32_t axis = d.GetConcatAxis();
  std::uint32_t count = d.GetNumViews();
  std::uint32_t rank = d.GetNumDimensions();
  Rows origins = rows_of(d, [&](std::uint32_t view) { return d.GetViewOrigin(view); });
  f(axis, s.axis())(count, s.count())(rank, s.rank())(origins, s.origins());
  if (!f.reads()) return;
  require_rows(origins, count, rank);
  d = OriginsDescriptor(count, rank);
  d.SetConcatAxis(axis);
  for (std::uint32_t view = 0; view < count; ++view) {
    for (std::uint32_t at = 0; at < rank; ++at) d.SetViewOriginCoord(view, at, origins[view][at]);
  }
}

inline void carry(Fields& f, ViewsDescriptor& d, const schema::Views& s) {
  OriginsDescriptor origins = d.GetOrigins();
  Rows sizes = rows_of(origins, [&](std::uint32_t view) { return d.GetViewSizes(view); });
  bool has_axis = d.HasAxis();
  std::int32_t axis = d.GetAxis();
  Fields nested = f.nested();
  carry(nested, origins, table_at<schema::Origins>(s.origins()));
  f.point_to(nested.finish())(sizes, s.sizes())(has_axis, s.has_axis())(axis, s.axis());
  if (!f.reads()) return;
  require_rows(sizes, origins.GetNumViews(), origins.GetNumDimensions());
  d = ViewsDescriptor(origins.GetNumViews(), origins.GetNumDimensions());
  if (has_axis) d.SetAxis(axis);
  for (std::uint32_t view = 0; view < d.GetNumViews(); ++view) {
    for (std::uint32_t at = 0; at < d.GetNumDimensions(); ++at) {
      d.SetViewOriginCoord(view, at, origins.GetViewOrigin(view)[at]);
      d.SetViewSize(view, at, sizes[view][at]);
    }
  }
}

}  // namespace armnn::detail
