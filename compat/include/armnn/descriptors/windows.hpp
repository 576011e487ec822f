#pragma once

// The settings of convolutions, pools and resizes.

#include "armnn/descriptors/base.hpp"

namespace armnn {

/// The weights have the data's layout, with the outputs in place of the batch.
struct Convolution2dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_StrideX = 1;
  std::uint32_t m_StrideY = 1;
  std::uint32_t m_DilationX = 1;
  std::uint32_t m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(Convolution2dDescriptor, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom,
                        m_StrideX, m_StrideY, m_DilationX, m_DilationY, m_BiasEnabled, m_DataLayout)
};

/// The weights are [1, height, width, outputs] in either layout.
struct DepthwiseConvolution2dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_StrideX = 1;
  std::uint32_t m_StrideY = 1;
  std::uint32_t m_DilationX = 1;
  std::uint32_t m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(DepthwiseConvolution2dDescriptor, m_PadLeft, m_PadRight, m_PadTop,
                        m_PadBottom, m_StrideX, m_StrideY, m_DilationX, m_DilationY, m_BiasEnabled,
                        m_DataLayout)
};

/// The weights are [depth, height, width, inputs, outputs] in either layout.
struct Convolution3dDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_PadFront = 0;
  std::uint32_t m_PadBack = 0;
  std::uint32_t m_StrideX = 1;
  std::uint32_t m_StrideY = 1;
  std::uint32_t m_StrideZ = 1;
  std::uint32_t m_DilationX = 1;
  std::uint32_t m_DilationY = 1;
  std::uint32_t m_DilationZ = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NDHWC;
  DUNNOCK_ARMNN_COMPARE(Convolution3dDescriptor, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom,
                        m_PadFront, m_PadBack, m_StrideX, m_StrideY, m_StrideZ, m_DilationX,
                        m_DilationY, m_DilationZ, m_BiasEnabled, m_DataLayout)
};

struct TransposeConvolution2dDescriptor : BaseDescriptor {
  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_StrideX = 0;
  std::uint32_t m_StrideY = 0;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_OutputShapeEnabled = false;
  std::vector<unsigned int> m_OutputShape;
  DUNNOCK_ARMNN_COMPARE(TransposeConvolution2dDescriptor, m_PadLeft, m_PadRight, m_PadTop,
                        m_PadBottom, m_StrideX, m_StrideY, m_BiasEnabled, m_DataLayout,
                        m_OutputShapeEnabled, m_OutputShape)
};

/// Strides of 0 pool the whole picture.
struct Pooling2dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_PoolWidth = 0;
  std::uint32_t m_PoolHeight = 0;
  std::uint32_t m_StrideX = 0;
  std::uint32_t m_StrideY = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(Pooling2dDescriptor, m_PoolType, m_PadLeft, m_PadRight, m_PadTop,
                        m_PadBottom, m_PoolWidth, m_PoolHeight, m_StrideX, m_StrideY,
                        m_OutputShapeRounding, m_PaddingMethod, m_DataLayout)
};

struct Pooling3dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  std::uint32_t m_PadLeft = 0;
  std::uint32_t m_PadRight = 0;
  std::uint32_t m_PadTop = 0;
  std::uint32_t m_PadBottom = 0;
  std::uint32_t m_PadFront = 0;
  std::uint32_t m_PadBack = 0;
  std::uint32_t m_PoolWidth = 0;
  std::uint32_t m_PoolHeight = 0;
  std::uint32_t m_PoolDepth = 0;
  std::uint32_t m_StrideX = 0;
  std::uint32_t m_StrideY = 0;
  std::uint32_t m_StrideZ = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCDHW;
  DUNNOCK_ARMNN_COMPARE(Pooling3dDescriptor, m_PoolType, m_PadLeft, m_PadRight, m_PadTop,
                        m_PadBottom, m_PadFront, m_PadBack, m_PoolWidth, m_PoolHeight, m_PoolDepth,
                        m_StrideX, m_StrideY, m_StrideZ, m_OutputShapeRounding, m_PaddingMethod,
                        m_DataLayout)
};

struct ResizeDescriptor : BaseDescriptor {
  std::uint32_t m_TargetWidth = 0;
  std::uint32_t m_TargetHeight = 0;
  ResizeMethod m_Method = ResizeMethod::NearestNeighbor;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false;
  bool m_HalfPixelCenters = false;
  DUNNOCK_ARMNN_COMPARE(ResizeDescriptor, m_TargetWidth, m_TargetHeight, m_Method, m_DataLayout,
                        m_AlignCorners, m_HalfPixelCenters)
};

}  // namespace armnn
