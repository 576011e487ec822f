#pragma once

// The settings of elementwise layers, products, reductions, normalisations and recurrent layers.

#include "armnn/descriptors/base.hpp"

namespace armnn {

/// BoundedReLu keeps to [m_B, m_A], Linear is m_A x + m_B, and TanH is m_A tanh(m_B x). m_A is also
/// the factor of LeakyReLu and Elu.
struct ActivationDescriptor : BaseDescriptor {
  ActivationDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ActivationDescriptor(ActivationFunction function, float a = 0, float b = 0)
      : m_Function(function), m_A(a), m_B(b) {}

  ActivationFunction m_Function = ActivationFunction::Sigmoid;
  float m_A = 0;
  float m_B = 0;
  DUNNOCK_ARMNN_COMPARE(ActivationDescriptor, m_Function, m_A, m_B)
};

struct ComparisonDescriptor : BaseDescriptor {
  ComparisonDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ComparisonDescriptor(ComparisonOperation operation) : m_Operation(operation) {}

  ComparisonOperation m_Operation = ComparisonOperation::Equal;
  DUNNOCK_ARMNN_COMPARE(ComparisonDescriptor, m_Operation)
};

struct ElementwiseBinaryDescriptor : BaseDescriptor {
  ElementwiseBinaryDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ElementwiseBinaryDescriptor(BinaryOperation operation) : m_Operation(operation) {}

  BinaryOperation m_Operation = BinaryOperation::Add;
  DUNNOCK_ARMNN_COMPARE(ElementwiseBinaryDescriptor, m_Operation)
};

struct ElementwiseUnaryDescriptor : BaseDescriptor {
  ElementwiseUnaryDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ElementwiseUnaryDescriptor(UnaryOperation operation) : m_Operation(operation) {}

  UnaryOperation m_Operation = UnaryOperation::Abs;
  DUNNOCK_ARMNN_COMPARE(ElementwiseUnaryDescriptor, m_Operation)
};

struct LogicalBinaryDescriptor : BaseDescriptor {
  LogicalBinaryDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  LogicalBinaryDescriptor(LogicalBinaryOperation operation) : m_Operation(operation) {}

  LogicalBinaryOperation m_Operation = LogicalBinaryOperation::LogicalAnd;
  DUNNOCK_ARMNN_COMPARE(LogicalBinaryDescriptor, m_Operation)
};

struct FakeQuantizationDescriptor : BaseDescriptor {
  float m_Min = -6;
  float m_Max = 6;
  DUNNOCK_ARMNN_COMPARE(FakeQuantizationDescriptor, m_Min, m_Max)
};

struct FillDescriptor : BaseDescriptor {
  FillDescriptor() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  FillDescriptor(float value) : m_Value(value) {}

  float m_Value = 0;
  DUNNOCK_ARMNN_COMPARE(FillDescriptor, m_Value)
};

/// The weights are [inputs, outputs], or [outputs, inputs] with m_TransposeWeightMatrix.
struct FullyConnectedDescriptor : BaseDescriptor {
  std::uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }

  bool m_BiasEnabled = false;
  bool m_TransposeWeightMatrix = false;
  bool m_ConstantWeights = true;
  DUNNOCK_ARMNN_COMPARE(FullyConnectedDescriptor, m_BiasEnabled, m_TransposeWeightMatrix,
                        m_ConstantWeights)
};

struct BatchMatMulDescriptor : BaseDescriptor {
  // NOLINTNEXTLINE(google-explicit-constructor)
  BatchMatMulDescriptor(bool transpose_x = false, bool transpose_y = false, bool adjoint_x = false,
                        bool adjoint_y = false, DataLayout data_layout_x = DataLayout::NCHW,
                        DataLayout data_layout_y = DataLayout::NCHW)
      : m_TransposeX(transpose_x),
        m_TransposeY(transpose_y),
        m_AdjointX(adjoint_x),
        m_AdjointY(adjoint_y),
        m_DataLayoutX(data_layout_x),
        m_DataLayoutY(data_layout_y) {}

  /// The axes of the rows and the columns, then the others, then the order that swaps the first
  /// two.
  static std::pair<unsigned int, unsigned int> GetAxesToMul(DataLayout layout,
                                                            const TensorShape& shape);
  static std::vector<unsigned int> GetAxesNotMul(DataLayout layout, const TensorShape& shape);
  static PermutationVector GetPermuteVec(DataLayout layout, const TensorShape& shape);

  bool m_TransposeX = false;
  bool m_TransposeY = false;
  bool m_AdjointX = false;
  bool m_AdjointY = false;
  DataLayout m_DataLayoutX = DataLayout::NCHW;
  DataLayout m_DataLayoutY = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(BatchMatMulDescriptor, m_TransposeX, m_TransposeY, m_AdjointX, m_AdjointY,
                        m_DataLayoutX, m_DataLayoutY)
};

/// As in Arm NN, the output slot's type decides, whatever m_Output_Type says.
struct ArgMinMaxDescriptor : BaseDescriptor {
  ArgMinMaxFunction m_Function = ArgMinMaxFunction::Min;
  int m_Axis = -1;
  DataType m_Output_Type = DataType::Signed32;
  DUNNOCK_ARMNN_COMPARE(ArgMinMaxDescriptor, m_Function, m_Axis, m_Output_Type)
};

/// No axes means all of them, here and in a ReduceDescriptor.
struct MeanDescriptor : BaseDescriptor {
  MeanDescriptor() = default;
  MeanDescriptor(std::vector<unsigned int> axis, bool keep_dims)
      : m_Axis(std::move(axis)), m_KeepDims(keep_dims) {}

  std::vector<unsigned int> m_Axis;
  bool m_KeepDims = false;
  DUNNOCK_ARMNN_COMPARE(MeanDescriptor, m_Axis, m_KeepDims)
};

struct ReduceDescriptor : BaseDescriptor {
  bool m_KeepDims = false;
  std::vector<std::uint32_t> m_vAxis;
  ReduceOperation m_ReduceOperation = ReduceOperation::Sum;
  DUNNOCK_ARMNN_COMPARE(ReduceDescriptor, m_KeepDims, m_vAxis, m_ReduceOperation)
};

struct SoftmaxDescriptor : BaseDescriptor {
  float m_Beta = 1;
  int m_Axis = -1;
  DUNNOCK_ARMNN_COMPARE(SoftmaxDescriptor, m_Beta, m_Axis)
};
using LogSoftmaxDescriptor = SoftmaxDescriptor;

struct NormalizationDescriptor : BaseDescriptor {
  NormalizationAlgorithmChannel m_NormChannelType = NormalizationAlgorithmChannel::Across;
  NormalizationAlgorithmMethod m_NormMethodType = NormalizationAlgorithmMethod::LocalBrightness;
  std::uint32_t m_NormSize = 0;
  float m_Alpha = 0;
  float m_Beta = 0;
  float m_K = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(NormalizationDescriptor, m_NormChannelType, m_NormMethodType, m_NormSize,
                        m_Alpha, m_Beta, m_K, m_DataLayout)
};

struct L2NormalizationDescriptor : BaseDescriptor {
  float m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(L2NormalizationDescriptor, m_Eps, m_DataLayout)
};

struct BatchNormalizationDescriptor : BaseDescriptor {
  float m_Eps = 1e-4F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(BatchNormalizationDescriptor, m_Eps, m_DataLayout)
};

struct InstanceNormalizationDescriptor : BaseDescriptor {
  float m_Gamma = 1;
  float m_Beta = 0;
  float m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  DUNNOCK_ARMNN_COMPARE(InstanceNormalizationDescriptor, m_Gamma, m_Beta, m_Eps, m_DataLayout)
};

/// m_ActivationFunc is 0 for none, 1 for ReLU, 3 for ReLU6, 4 for tanh and 6 for the sigmoid.
struct LstmDescriptor : BaseDescriptor {
  std::uint32_t m_ActivationFunc = 1;
  float m_ClippingThresCell = 0;
  float m_ClippingThresProj = 0;
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  bool m_TimeMajor = false;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  std::int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  DUNNOCK_ARMNN_COMPARE(LstmDescriptor, m_ActivationFunc, m_ClippingThresCell, m_ClippingThresProj,
                        m_CifgEnabled, m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled,
                        m_TimeMajor, m_InputIntermediateScale, m_ForgetIntermediateScale,
                        m_CellIntermediateScale, m_OutputIntermediateScale, m_HiddenStateZeroPoint,
                        m_HiddenStateScale)
};
using UnidirectionalSequenceLstmDescriptor = LstmDescriptor;

struct QLstmDescriptor : BaseDescriptor {
  float m_CellClip = 0;
  float m_ProjectionClip = 0;
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  std::int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  DUNNOCK_ARMNN_COMPARE(QLstmDescriptor, m_CellClip, m_ProjectionClip, m_CifgEnabled,
                        m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled,
                        m_InputIntermediateScale, m_ForgetIntermediateScale,
                        m_CellIntermediateScale, m_OutputIntermediateScale, m_HiddenStateZeroPoint,
                        m_HiddenStateScale)
};

struct DetectionPostProcessDescriptor : BaseDescriptor {
  std::uint32_t m_MaxDetections = 0;
  std::uint32_t m_MaxClassesPerDetection = 1;
  std::uint32_t m_DetectionsPerClass = 1;
  float m_NmsScoreThreshold = 0;
  float m_NmsIouThreshold = 0;
  std::uint32_t m_NumClasses = 0;
  bool m_UseRegularNms = false;
  float m_ScaleX = 0;
  float m_ScaleY = 0;
  float m_ScaleW = 0;
  float m_ScaleH = 0;
  DUNNOCK_ARMNN_COMPARE(DetectionPostProcessDescriptor, m_MaxDetections, m_MaxClassesPerDetection,
                        m_DetectionsPerClass, m_NmsScoreThreshold, m_NmsIouThreshold, m_NumClasses,
                        m_UseRegularNms, m_ScaleX, m_ScaleY, m_ScaleW, m_ScaleH)
};

/// Layers of this kind and the next two can be added, but no back end runs them.
struct StandInDescriptor : BaseDescriptor {
  StandInDescriptor() = default;
  StandInDescriptor(std::uint32_t num_inputs, std::uint32_t num_outputs)
      : m_NumInputs(num_inputs), m_NumOutputs(num_outputs) {}

  std::uint32_t m_NumInputs = 0;
  std::uint32_t m_NumOutputs = 0;
  DUNNOCK_ARMNN_COMPARE(StandInDescriptor, m_NumInputs, m_NumOutputs)
};

struct PreCompiledDescriptor : BaseDescriptor {
  // NOLINTNEXTLINE(google-explicit-constructor)
  PreCompiledDescriptor(unsigned int num_input_slots = 1, unsigned int num_output_slots = 1)
      : m_NumInputSlots(num_input_slots), m_NumOutputSlots(num_output_slots) {}

  unsigned int m_NumInputSlots = 1;
  unsigned int m_NumOutputSlots = 1;
  DUNNOCK_ARMNN_COMPARE(PreCompiledDescriptor, m_NumInputSlots, m_NumOutputSlots)
};

struct FusedDescriptor : BaseDescriptor {
  // NOLINTNEXTLINE(google-explicit-constructor)
  FusedDescriptor(unsigned int num_input_slots = 4, unsigned int num_output_slots = 2,
                  FusedKernelType fused_kernel_type = FusedKernelType::AddMulAdd)
      : m_NumInputSlots(num_input_slots),
        m_NumOutputSlots(num_output_slots),
        m_FusedKernelType(fused_kernel_type) {}

  unsigned int m_NumInputSlots = 4;
  unsigned int m_NumOutputSlots = 2;
  FusedKernelType m_FusedKernelType = FusedKernelType::AddMulAdd;
  DUNNOCK_ARMNN_COMPARE(FusedDescriptor, m_NumInputSlots, m_NumOutputSlots, m_FusedKernelType)
};

}  // namespace armnn
