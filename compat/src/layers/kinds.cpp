#include "layers/kinds.hpp"

#include "layers/settings.hpp"

namespace armnn::detail {
namespace {

template <typename Descriptor>
const Descriptor& as(const BaseDescriptor& descriptor) {
  return static_cast<const Descriptor&>(descriptor);
}

/// With `kDefault`, a new one is made from that.
template <typename Descriptor, auto... kDefault>
std::shared_ptr<BaseDescriptor> make(const BaseDescriptor* like) {
  BaseDescriptor* made =
      like == nullptr ? new Descriptor(kDefault...) : new Descriptor(as<Descriptor>(*like));
  return std::shared_ptr<BaseDescriptor>(made);
}

template <typename Descriptor, typename Settings>
void carry_as(Fields& fields, BaseDescriptor& descriptor, const void* settings) {
  carry(fields, static_cast<Descriptor&>(descriptor), table_at<Settings>(settings));
}

#define STORED(Name) schema::Kind::Name, schema::Tag::Name
#define PLAIN(Type) \
  { LayerType::Type, STORED(Type), make<NullDescriptor>, nullptr }
#define NAMED(Name, Type, Settings)                        \
  {                                                        \
    LayerType::Type, STORED(Name), make<Type##Descriptor>, \
        carry_as<Type##Descriptor, schema::Settings>       \
  }
#define WITH(Type, Settings) NAMED(Type, Type, Settings)
#define ONE_OF(Name, Type, Enum) \
  { LayerType::Type, STORED(Name), make<Type##Descriptor, Enum::Name>, nullptr }

constexpr Kind kKinds[]{
    PLAIN(Addition),
    PLAIN(Cast),
    PLAIN(Constant),
    PLAIN(Dequantize),
    PLAIN(Division),
    PLAIN(Floor),
    PLAIN(GatherNd),
    PLAIN(Input),
    PLAIN(Maximum),
    PLAIN(Merge),
    PLAIN(Minimum),
    PLAIN(Multiplication),
    PLAIN(Output),
    PLAIN(Prelu),
    PLAIN(Quantize),
    PLAIN(QuantizedLstm),
    PLAIN(Rank),
    PLAIN(ReverseV2),
    PLAIN(Shape),
    PLAIN(Subtraction),
    PLAIN(Switch),
    WITH(Activation, ActivationSettings),
    WITH(ArgMinMax, ArgSettings),
    WITH(BatchMatMul, MatMulSettings),
    WITH(BatchNormalization, BatchNormSettings),
    WITH(BatchToSpaceNd, BatchBlockSettings),
    WITH(BroadcastTo, List),
    WITH(ChannelShuffle, ShuffleSettings),
    WITH(Comparison, ComparisonSettings),
    WITH(Concat, Origins),
    WITH(Convolution2d, ConvolutionSettings),
    WITH(Convolution3d, Convolution3dSettings),
    WITH(DepthToSpace, DepthBlockSettings),
    WITH(DepthwiseConvolution2d, ConvolutionSettings),
    WITH(DetectionPostProcess, DetectionSettings),
    WITH(ElementwiseBinary, BinarySettings),
    WITH(ElementwiseUnary, UnarySettings),
    WITH(Fill, FillSettings),
    WITH(FullyConnected, FullyConnectedSettings),
    WITH(Gather, GatherSettings),
    WITH(InstanceNormalization, InstanceNormSettings),
    WITH(L2Normalization, L2NormSettings),
    WITH(LogSoftmax, LogSoftmaxSettings),
    WITH(LogicalBinary, LogicalSettings),
    WITH(Lstm, LstmSettings),
    WITH(Mean, MeanSettings),
    WITH(Normalization, LocalNormSettings),
    WITH(Pad, PadSettings),
    WITH(Permute, List),
    WITH(Pooling2d, PoolSettings),
    WITH(Pooling3d, Pool3dSettings),
    WITH(QLstm, QLstmSettings),
    WITH(Reduce, ReduceSettings),
    WITH(Reshape, List),
    WITH(Resize, ResizeSettings),
    WITH(ScatterNd, ScatterSettings),
    WITH(Slice, SliceSettings),
    WITH(Softmax, SoftmaxSettings),
    WITH(SpaceToBatchNd, BatchBlockSettings),
    WITH(SpaceToDepth, DepthBlockSettings),
    WITH(Splitter, Views),
    WITH(Stack, StackSettings),
    WITH(StandIn, StandInSettings),
    WITH(StridedSlice, StridedSliceSettings),
    WITH(Tile, List),
    WITH(Transpose, List),
    WITH(TransposeConvolution2d, TransposedSettings),
    WITH(UnidirectionalSequenceLstm, LstmSettings),
    {LayerType::Fused, schema::Kind::NONE, {}, make<FusedDescriptor>, nullptr},
    {LayerType::PreCompiled, schema::Kind::NONE, {}, make<PreCompiledDescriptor>, nullptr},
    // Old files have these, which are read and never written.
    NAMED(Merger, Concat, Origins),
    NAMED(ResizeBilinear, Resize, BilinearSettings),
    ONE_OF(Abs, ElementwiseUnary, UnaryOperation),
    ONE_OF(Rsqrt, ElementwiseUnary, UnaryOperation),
    ONE_OF(Equal, Comparison, ComparisonOperation),
    ONE_OF(Greater, Comparison, ComparisonOperation),
};

#undef STORED
#undef PLAIN
#undef NAMED
#undef WITH
#undef ONE_OF

}  // namespace

const Kind& kind_of(LayerType type) {
  const Kind* found = std::ranges::find(kKinds, type, &Kind::type);
  if (found != std::end(kKinds)) return *found;
  throw InvalidArgumentException(std::string("Dunnock has no ") + GetLayerTypeAsCString(type) +
                                 " layer; only Arm NN's own optimiser makes those");
}

const Kind* kind_of(schema::Kind stored) {
  const Kind* found = std::ranges::find(kKinds, stored, &Kind::stored);
  return found == std::end(kKinds) || stored == schema::Kind::NONE ? nullptr : found;
}

SlotCounts slot_counts(LayerType type, const BaseDescriptor& descriptor) {
  if (takes_weights_as_inputs(type)) return {*bias_flag(type, descriptor) ? 3U : 2U};
  switch (type) {
    case LayerType::Input:
    case LayerType::Constant: return {0};
    case LayerType::Output: return {1, 0};
    case LayerType::Addition:
    case LayerType::BatchMatMul:
    case LayerType::Comparison:
    case LayerType::Division:
    case LayerType::ElementwiseBinary:
    case LayerType::Gather:
    case LayerType::GatherNd:
    case LayerType::LogicalBinary:
    case LayerType::Maximum:
    case LayerType::Merge:
    case LayerType::Minimum:
    case LayerType::Multiplication:
    case LayerType::Prelu:
    case LayerType::ReverseV2:
    case LayerType::Subtraction: return {2};
    case LayerType::Switch: return {2, 2};
    case LayerType::DetectionPostProcess: return {2, 4};
    case LayerType::ScatterNd: return {3};
    case LayerType::QuantizedLstm: return {3, 2};
    case LayerType::QLstm:
    case LayerType::UnidirectionalSequenceLstm: return {3, 3};
    case LayerType::Lstm: return {3, 4};
    case LayerType::Concat: return {as<ConcatDescriptor>(descriptor).GetNumViews()};
    case LayerType::Splitter: return {1, as<SplitterDescriptor>(descriptor).GetNumViews()};
    case LayerType::Stack: return {as<StackDescriptor>(descriptor).m_NumInputs};
    case LayerType::StandIn: {
      const auto& counts = as<StandInDescriptor>(descriptor);
      return {counts.m_NumInputs, counts.m_NumOutputs};
    }
    case LayerType::Fused: {
      const auto& counts = as<FusedDescriptor>(descriptor);
      return {counts.m_NumInputSlots, counts.m_NumOutputSlots};
    }
    case LayerType::PreCompiled: {
      const auto& counts = as<PreCompiledDescriptor>(descriptor);
      return {counts.m_NumInputSlots, counts.m_NumOutputSlots};
    }
    default: return {};
  }
}

const bool* bias_flag(LayerType type, const BaseDescriptor& descriptor) {
  switch (type) {
    case LayerType::Convolution2d: return &as<Convolution2dDescriptor>(descriptor).m_BiasEnabled;
    case LayerType::Convolution3d: return &as<Convolution3dDescriptor>(descriptor).m_BiasEnabled;
    case LayerType::DepthwiseConvolution2d:
      return &as<DepthwiseConvolution2dDescriptor>(descriptor).m_BiasEnabled;
    case LayerType::FullyConnected: return &as<FullyConnectedDescriptor>(descriptor).m_BiasEnabled;
    case LayerType::TransposeConvolution2d:
      return &as<TransposeConvolution2dDescriptor>(descriptor).m_BiasEnabled;
    default: return nullptr;
  }
}

bool takes_weights_as_inputs(LayerType type) {
  return type == LayerType::Convolution2d || type == LayerType::Convolution3d ||
         type == LayerType::DepthwiseConvolution2d || type == LayerType::FullyConnected;
}

std::span<const std::uint8_t> weight_order(LayerType type) {
  static constexpr std::uint8_t kLstm[]{0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                        12, 11, 15, 16, 13, 14, 17, 18, 19, 20};
  static constexpr std::uint8_t kQLstm[]{0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10,
                                         11, 15, 16, 12, 13, 14, 17, 18, 19, 20};
  static constexpr std::uint8_t kQuantizedLstm[]{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  switch (type) {
    case LayerType::Lstm:
    case LayerType::UnidirectionalSequenceLstm: return kLstm;
    case LayerType::QLstm: return kQLstm;
    case LayerType::QuantizedLstm: return kQuantizedLstm;
    default: return {};
  }
}

}  // namespace armnn::detail
