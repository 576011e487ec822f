#include "armnn_generated.h"
#include "compat/layers.hpp"
#include "dunnock/builder.hpp"

namespace armnn::layer_tests {
namespace {

namespace schema = dunnock::armnn_file::schema;

/// Sets each field of a descriptor to a value that its neighbours and its default lack.
struct Scramble {
  template <typename... Fields>
  int operator()(const Fields&... fields) {
    (set(const_cast<Fields&>(fields)), ...);
    return 0;
  }

  void set(bool& field) { field = (++count + round) % 2 == 0; }
  void set(TensorShape& field) { field = {++count, 2}; }
  void set(PermutationVector& field) { field = {2, 0, 1}; }
  void set(DataLayout& field) { field = static_cast<DataLayout>(1 + (++count + round) % 4); }
  void set(DataType&) {}
  void set(detail::Margins& field) { field = {{++count, 1}, {2, 3}}; }
  template <typename Value>
  void set(std::vector<Value>& field) {
    field = {static_cast<Value>(++count), 1};
  }
  template <typename Value>
  void set(Value& field) {
    field = static_cast<Value>(std::is_enum_v<Value> ? (++count + round) % 2 : ++count + 1);
  }

  unsigned int round = 0;
  unsigned int count = 0;
};

/// The network, with something on each of the layer's slots, saved and read again.
INetworkPtr there_and_back(INetwork& network, IConnectableLayer* layer) {
  surround(network, layer, std::vector(layer->GetNumInputSlots(), floats({2})),
           std::vector(layer->GetNumOutputSlots(), floats({2})));
  return deserialized(serialized(network));
}

template <typename Descriptor, typename Add>
void expect_kept(const Descriptor& descriptor, const Add& add) {
  const INetworkPtr network = INetwork::Create();
  IConnectableLayer* layer = add(*network, descriptor);
  const INetworkPtr back = there_and_back(*network, layer);
  const BaseDescriptor& found = Visits(*back).of(layer->GetType()).layer->GetParameters();
  EXPECT_TRUE(dynamic_cast<const Descriptor&>(found) == descriptor)
      << GetLayerTypeAsCString(layer->GetType());
}

template <typename Descriptor, typename Add>
void expect_all_kept(const Add& add) {
  for (const unsigned int round : {0, 1}) {
    Descriptor descriptor;
    descriptor.fields(Scramble{round});
    if constexpr (requires { descriptor.m_OutputShapeEnabled; })
      descriptor.m_OutputShapeEnabled = true;
    expect_kept(descriptor, add);
  }
}

#define ADDING(Type, ...)                                          \
  [&](INetwork& network, const Type##Descriptor& d) {              \
    return network.Add##Type##Layer(d __VA_OPT__(, ) __VA_ARGS__); \
  }
#define EXPECT_KEPT(Type, ...) expect_all_kept<Type##Descriptor>(ADDING(Type, __VA_ARGS__))

/// Each tensor holds its own place in the order in which strategies see them.
struct NumberedTensors {
  NumberedTensors() {
    for (const float& value : values) tensors.emplace_back(floats({1}), &value);
    const ConstTensor* next = tensors.data();
#define SET(Name) lstm.m_##Name = next++;
    DUNNOCK_ARMNN_LSTM_TENSORS(SET)
#undef SET
  }

  Floats values = counting(21);
  std::vector<ConstTensor> tensors;
  LstmInputParams lstm;
};

TEST(ArmNnFiles, KeepEveryFieldOfEveryDescriptor) {
  EXPECT_KEPT(Activation);
  EXPECT_KEPT(ArgMinMax);
  EXPECT_KEPT(BatchMatMul);
  EXPECT_KEPT(BatchToSpaceNd);
  EXPECT_KEPT(BroadcastTo);
  EXPECT_KEPT(ChannelShuffle);
  EXPECT_KEPT(Comparison);
  EXPECT_KEPT(Convolution2d);
  EXPECT_KEPT(Convolution3d);
  EXPECT_KEPT(DepthToSpace);
  EXPECT_KEPT(DepthwiseConvolution2d);
  EXPECT_KEPT(ElementwiseBinary);
  EXPECT_KEPT(ElementwiseUnary);
  EXPECT_KEPT(Fill);
  EXPECT_KEPT(FullyConnected);
  EXPECT_KEPT(Gather);
  EXPECT_KEPT(InstanceNormalization);
  EXPECT_KEPT(L2Normalization);
  EXPECT_KEPT(LogSoftmax);
  EXPECT_KEPT(LogicalBinary);
  EXPECT_KEPT(Mean);
  EXPECT_KEPT(Normalization);
  EXPECT_KEPT(Pad);
  EXPECT_KEPT(Permute);
  EXPECT_KEPT(Pooling2d);
  EXPECT_KEPT(Pooling3d);
  EXPECT_KEPT(Reduce);
  EXPECT_KEPT(Reshape);
  EXPECT_KEPT(Resize);
  EXPECT_KEPT(ScatterNd);
  EXPECT_KEPT(Slice);
  EXPECT_KEPT(Softmax);
  EXPECT_KEPT(SpaceToBatchNd);
  EXPECT_KEPT(SpaceToDepth);
  EXPECT_KEPT(Stack);
  EXPECT_KEPT(StandIn);
  EXPECT_KEPT(StridedSlice);
  EXPECT_KEPT(Tile);
  EXPECT_KEPT(Transpose);
  const NumberedTensors numbered;
  const ConstTensor& tensor = numbered.tensors[0];
  EXPECT_KEPT(BatchNormalization, tensor, tensor, tensor, tensor);
  EXPECT_KEPT(DetectionPostProcess, tensor);
  EXPECT_KEPT(TransposeConvolution2d, tensor, tensor);
  EXPECT_KEPT(Lstm, numbered.lstm);
  EXPECT_KEPT(QLstm, numbered.lstm);
  EXPECT_KEPT(UnidirectionalSequenceLstm, numbered.lstm);

  const std::vector<TensorShape> parts{{2, 1}, {2, 3}};
  expect_kept(CreateDescriptorForConcatenation(parts.begin(), parts.end(), 1), ADDING(Concat));
  ViewsDescriptor views(2, 1);
  views.SetViewOriginCoord(1, 0, 3);
  views.SetViewSize(0, 0, 3);
  views.SetViewSize(1, 0, 4);
  expect_kept(views, ADDING(Splitter));
}

const schema::Layer& first_layer(const std::vector<std::uint8_t>& file) {
  return *schema::GetFile(file.data())->layers()->Get(0);
}

TEST(ArmNnFiles, HaveTheFormatsNumbersAndOrders) {
  INetworkPtr network = INetwork::Create();
  there_and_back(*network, network->AddElementwiseUnaryLayer(UnaryOperation::Exp));
  EXPECT_EQ(first_layer(serialized(*network)).kind_as_ElementwiseUnary()->settings()->operation(),
            schema::UnaryOperation::Exp);

  network = INetwork::Create();
  there_and_back(*network, network->AddResizeLayer({}));
  std::vector<std::uint8_t> file = serialized(*network);
  EXPECT_EQ(first_layer(file).kind_as_Resize()->settings()->method(),
            schema::ResizeMethod::NearestNeighbor);
  EXPECT_EQ(first_layer(file).kind_as_Resize()->settings()->layout(), schema::Layout::NCHW);

  const NumberedTensors numbered;
  const auto expect_in_place = [&](const auto& weights) {
    const auto number = [](const schema::Data* data) {
      return std::bit_cast<float>(data->elements_as_Elements32()->values()->Get(0));
    };
    EXPECT_EQ((Floats{number(weights.input_bias()), number(weights.cell_to_input()),
                      number(weights.cell_to_forget()), number(weights.cell_to_output()),
                      number(weights.projection()), number(weights.projection_bias())}),
              (Floats{11, 12, 13, 14, 15, 16}));
  };
  const auto with_all = [](auto descriptor) {
    descriptor.m_CifgEnabled = false;
    descriptor.m_PeepholeEnabled = descriptor.m_ProjectionEnabled = descriptor.m_LayerNormEnabled =
        true;
    return descriptor;
  };
  network = INetwork::Create();
  there_and_back(*network, network->AddQLstmLayer(with_all(QLstmDescriptor()), numbered.lstm));
  expect_in_place(*first_layer(serialized(*network)).kind_as_QLstm()->weights());
  network = INetwork::Create();
  const INetworkPtr back =
      there_and_back(*network, network->AddLstmLayer(with_all(LstmDescriptor()), numbered.lstm));
  expect_in_place(*first_layer(serialized(*network)).kind_as_Lstm()->weights());
  Floats found;
  const Visits visits(*back);
  for (const ConstTensor& tensor : visits.of(LayerType::Lstm).constants) {
    found.push_back(*static_cast<const float*>(tensor.GetMemoryArea()));
  }
  EXPECT_EQ(found, numbered.values);
}

INetworkPtr quantized_sum() {
  INetworkPtr network = INetwork::Create();
  const TensorInfo per_axis({2, 1}, DataType::QSymmS8, Floats{0.5F, 2}, 0, true);
  IConnectableLayer* sum = network->AddAdditionLayer("sum");
  connect(network->AddInputLayer(-7, "in"), sum,
          {TensorShape({2, 9}, {true, false}), DataType::QAsymmU8, 0.25F, 3});
  connect(network->AddConstantLayer({per_axis, std::vector<std::int8_t>{4, -5}}), sum, per_axis, 0,
          1);
  sum->GetInputSlot(1).SetTensorInfo({{1, 2}, DataType::QAsymmS8});
  connect(sum, network->AddOutputLayer(40, "out"),
          {TensorShape(Dimensionality::Scalar), DataType::Signed64});
  return network;
}

TEST(ArmNnFiles, KeepTensorsNamesAndBindings) {
  const INetworkPtr network = quantized_sum();
  const std::vector<std::uint8_t> file = serialized(*network);
  std::istringstream stream(std::string(file.begin(), file.end()));
  const auto deserializer = armnnDeserializer::IDeserializer::Create();
  const INetworkPtr back = deserializer->CreateNetworkFromBinary(stream);
  const Visits before(*network);
  const Visits after(*back);
  ASSERT_EQ(after.all.size(), 4U);
  for (const Visits::Visit& visit : before.all) {
    const Visits::Visit& found = after.of(visit.layer->GetType());
    EXPECT_EQ(std::tie(found.name, found.id), std::tie(visit.name, visit.id));
    for (unsigned int slot = 0; slot < visit.layer->GetNumInputSlots(); ++slot) {
      EXPECT_EQ(found.layer->GetInputSlot(slot).GetTensorInfo(),
                visit.layer->GetInputSlot(slot).GetTensorInfo());
    }
  }
  const ConstTensor& constant = after.of(LayerType::Constant).constants.at(0);
  EXPECT_EQ(constant.GetInfo(), before.of(LayerType::Constant).constants[0].GetInfo());
  EXPECT_EQ(static_cast<const std::int8_t*>(constant.GetMemoryArea())[1], -5);
  EXPECT_EQ(deserializer->GetNetworkInputBindingInfo(0, "in").m_BindingId, -7);
  EXPECT_EQ(deserializer->GetNetworkOutputBindingInfo(0, "out").m_TensorInfo.GetDataType(),
            DataType::Signed64);
  EXPECT_THROW(deserializer->GetNetworkInputBindingInfo(0, "out"), ParseException);
}

TEST(ArmNnFiles, DamageIsAParseException) {
  const std::vector<std::uint8_t> file = serialized(*quantized_sum());
  EXPECT_THROW(deserialized({}), InvalidArgumentException);
  EXPECT_THROW(deserialized({file.begin(), file.begin() + std::ssize(file) / 2}), ParseException);
  int refused = 0;
  for (std::size_t at = 0; at < file.size(); ++at) {
    for (const std::uint8_t change : {1, 0x80}) {
      std::vector<std::uint8_t> damaged = file;
      damaged[at] ^= change;
      refused +=
          thrown<ParseException>([&] { deserialized(damaged); }).starts_with("the .armnn file");
    }
  }
  EXPECT_GT(refused, std::ssize(file) / 2);
}

TEST(ArmNnFiles, OldWeightsBecomeConstantLayers) {
  flatbuffers::FlatBufferBuilder builder;
  const std::vector<std::uint32_t> sizes{2, 2, 1, 2};
  const std::vector<std::int8_t> values{0, 1, 2, 3, 4, 5, 6, 7};
  const auto info = schema::CreateInfoDirect(builder, &sizes, schema::Type::QAsymmS8);
  const schema::Source source(5, 0);
  const std::vector inputs{schema::CreateInputSlot(builder, 0, &source)};
  const std::vector outputs{schema::CreateOutputSlot(builder, 0, info)};
  const auto input = schema::CreateBound(
      builder, schema::CreateBinding(
                   builder, schema::CreateBaseDirect(builder, 5, "x", {}, nullptr, &outputs), 9));
  const auto depthwise = schema::CreateConvolution(
      builder, schema::CreateBaseDirect(builder, 1, "old", {}, &inputs, &outputs), 0,
      schema::CreateData(builder, info, schema::Elements::Elements8,
                         schema::CreateElements8Direct(builder, &values).Union()));
  const std::vector layers{
      schema::CreateLayer(builder, schema::Kind::Input, input.Union()),
      schema::CreateLayer(builder, schema::Kind::DepthwiseConvolution2d, depthwise.Union())};
  const std::vector indices{5};
  builder.Finish(schema::CreateFileDirect(builder, &layers, &indices));

  const INetworkPtr network =
      deserialized({builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()});
  const Visits visits(*network);
  EXPECT_EQ(visits.of(LayerType::Input).id, 9);
  EXPECT_EQ(visits.of(LayerType::DepthwiseConvolution2d)
                .layer->GetInputSlot(1)
                .GetTensorInfo()
                .GetShape(),
            TensorShape({1, 1, 2, 4}));
  const auto* found =
      static_cast<const std::int8_t*>(visits.of(LayerType::Constant).constants[0].GetMemoryArea());
  EXPECT_EQ(std::vector(found, found + 8), (std::vector<std::int8_t>{0, 4, 2, 6, 1, 5, 3, 7}));
}

TEST(ArmNnFiles, HoldOnlyLayers) {
  dunnock::Builder builder;
  builder.output("y", builder.input("x", {dunnock::DataType::Float32, {2}}));
  EXPECT_THROW(serialized(*INetwork::FromDunnock(builder.build())), InvalidArgumentException);
  const INetworkPtr network = INetwork::Create();
  network->AddFloorLayer("loose");
  EXPECT_MENTIONS(thrown<LayerValidationException>([&] { serialized(*network); }), "\"loose\"");
  std::ostringstream stream;
  EXPECT_FALSE(armnnSerializer::ISerializer::Create()->SaveSerializedToStream(stream));
}

}  // namespace
}  // namespace armnn::layer_tests
