#include "compat/layers.hpp"

#include <armnn/Threadpool.hpp>
#include <future>

#include "dunnock/builder.hpp"

namespace armnn::layer_tests {
namespace {

class ArmNnLayers : public testing::Test {
 protected:
  /// Makes `network` a new one.
  INetwork& fresh(const NetworkOptions& options = {}) {
    return *(network = INetwork::Create(options));
  }

  IOptimizedNetworkPtr optimize(const OptimizerOptions& options = {}) {
    return Optimize(*network, {backend}, runtime->GetDeviceSpec(), options);
  }

  NetworkId load(const OptimizerOptions& options = {}, const INetworkProperties& properties = {}) {
    std::string reason;
    EXPECT_EQ(runtime->LoadNetwork(id, optimize(options), reason, properties), Status::Success);
    return id;
  }

  /// The first output of the latest load, for inputs whose ids count from 0.
  Floats run(const std::vector<Floats>& values) {
    InputTensors inputs;
    for (int index = 0; index < std::ssize(values); ++index) {
      inputs.emplace_back(index,
                          ConstTensor(runtime->GetInputTensorInfo(id, index), values[index]));
    }
    const TensorInfo info = runtime->GetOutputTensorInfo(id, 0);
    Floats output(info.GetNumElements());
    EXPECT_EQ(runtime->EnqueueWorkload(id, inputs, {{0, Tensor(info, output.data())}}),
              Status::Success);
    return output;
  }

  std::string profile() {
    std::ostringstream json;
    runtime->GetProfiler(id)->Print(json);
    return json.str();
  }

  /// Whether the profile has an event with the layer's type, name and guid.
  void expect_in_profile(const IConnectableLayer& layer) {
    const std::string json = profile();
    const std::size_t label = json.find(GetLayerTypeAsCString(layer.GetType()) +
                                        std::string("Workload_") + layer.GetName());
    ASSERT_NE(label, std::string::npos) << json;
    EXPECT_EQ(json.find("\"GUID\": \"" + std::to_string(layer.GetGuid()) + '"', label),
              json.find("\"GUID\"", label))
        << json;
  }

  template <typename Thrown>
  std::string refusal(const OptimizerOptions& options = {}) {
    return thrown<Thrown>([&] { optimize(options); });
  }

  BackendId backend = Compute::CpuAcc;
  IRuntimePtr runtime = IRuntime::Create({});
  INetworkPtr network = INetwork::Create();
  NetworkId id = 0;
  const INetworkProperties profiled{MemorySource::Undefined, MemorySource::Undefined, true};
};

TEST_F(ArmNnLayers, RunWithTheProgramsIdsAndItsConstantsCopied) {
  Floats weights{1, 2, 3, 4};
  FullyConnectedDescriptor descriptor;
  descriptor.m_BiasEnabled = true;
  IConnectableLayer* dense = network->AddFullyConnectedLayer(descriptor, {floats({2, 2}), weights},
                                                             ConstTensor(floats({2}), &weights[2]));
  weights = {0, 0, 0, 0};
  IConnectableLayer* minus = network->AddElementwiseBinaryLayer(BinaryOperation::Sub);
  connect(network->AddInputLayer(70), minus, floats({1, 2}), 0, 1);
  connect(network->AddInputLayer(-3), dense, floats({1, 2}));
  connect(dense, minus, floats({1, 2}));
  connect(minus, network->AddOutputLayer(70), floats({1, 2}));
  load();
  network.reset();
  const Floats x{1, 10}, y{4, 6};
  Floats found(2);
  const OutputTensors outputs{{70, Tensor(runtime->GetOutputTensorInfo(id, 70), found.data())}};
  runtime->EnqueueWorkload(id, {{-3, {floats({1, 2}), x}}, {70, {floats({1, 2}), y}}}, outputs);
  EXPECT_EQ(found, (Floats{30, 40}));
  EXPECT_MENTIONS(thrown<InvalidArgumentException>([&] { runtime->GetInputTensorInfo(id, 0); }),
                  "70, -3");
}

TEST_F(ArmNnLayers, RunAndAreInTheProfileOnEachBackEnd) {
  for (const BackendId& each : runtime->GetDeviceSpec().GetSupportedBackends()) {
    SCOPED_TRACE(backend = each);
    const auto expect = [&](IConnectableLayer* layer, const TensorShape& from,
                            const TensorShape& to, const Floats& expected) {
      surround(*network, layer, std::vector(layer->GetNumInputSlots(), floats(from)), {floats(to)});
      load({}, profiled);
      EXPECT_EQ(run(std::vector(layer->GetNumInputSlots(), counting(from.GetNumElements()))),
                expected);
      expect_in_profile(*layer);
    };
    expect(fresh().AddReshapeLayer(TensorShape{4}, "flat"), {2, 2}, {4}, counting(4));
    expect(fresh().AddStridedSliceLayer({{0, 2}, {2, -4}, {1, -2}}, "back"), {2, 3}, {2, 2},
           {2, 0, 5, 3});
    ReduceDescriptor sum;
    sum.m_vAxis = {1};
    expect(fresh().AddReduceLayer(sum, "sum"), {2, 3}, {2}, {3, 12});
    SpaceToBatchNdDescriptor blocks({1, 2}, {{0, 0}, {0, 0}});
    expect(fresh().AddSpaceToBatchNdLayer(blocks, "first"), {1, 2, 1, 2}, {2, 2, 1, 1},
           {0, 2, 1, 3});
    blocks.m_DataLayout = DataLayout::NHWC;
    expect(fresh().AddSpaceToBatchNdLayer(blocks, "last"), {1, 1, 4, 2}, {2, 1, 2, 2},
           {0, 1, 4, 5, 2, 3, 6, 7});
    expect(fresh().AddMergeLayer("either"), {3}, {3}, counting(3));
  }
}

TEST_F(ArmNnLayers, FusedLayersAndViewsAreInTheProfileToo) {
  const std::array layers{network->AddActivationLayer(ActivationFunction::Square, "twin"),
                          network->AddActivationLayer({ActivationFunction::Linear, 2, 1}, "twin"),
                          network->AddReshapeLayer(TensorShape{1, 2}),
                          network->AddSoftmaxLayer({})};
  connect(network->AddInputLayer(0), layers[0], floats({2}));
  connect(layers[0], layers[1], floats({2}));
  connect(layers[1], layers[2], floats({2}));
  connect(layers[2], layers[3], floats({1, 2}));
  connect(layers[3], network->AddOutputLayer(0), floats({1, 2}));
  load({}, profiled);
  EXPECT_EQ(run({{-3, 3}}), (Floats{0.5, 0.5}));
  for (const IConnectableLayer* layer : layers) {
    EXPECT_MENTIONS(profile(), "\"GUID\": \"" + std::to_string(layer->GetGuid()) + '"');
  }
}

TEST_F(ArmNnLayers, WrongTensorsThrowAsInArmNnAndNameTheLayer) {
  const TensorInfo six = floats({2, 3});
  const TensorInfo whole({2, 3}, DataType::Signed32);
  const auto reshape = [&](const TensorShape& target, const TensorInfo& output) {
    IConnectableLayer* layer = fresh().AddReshapeLayer(target, "culprit");
    surround(*network, layer, {six}, {output});
  };
  const auto merge = [&](const std::vector<TensorInfo>& inputs) {
    IConnectableLayer* layer = fresh().AddMergeLayer("culprit");
    surround(*network, layer, inputs, {six});
  };
  reshape({6}, floats({3, 2}));
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "culprit");
  reshape({5}, floats({5}));
  EXPECT_MENTIONS(refusal<InvalidArgumentException>(), "culprit");
  reshape({2, 3}, whole);
  EXPECT_MENTIONS(refusal<InvalidArgumentException>(), "culprit");
  merge({six});
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "culprit");
  merge({six, floats({3, 2})});
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "culprit");
  merge({six, whole});
  EXPECT_MENTIONS(refusal<InvalidArgumentException>(), "culprit");
  EXPECT_MENTIONS(thrown<std::out_of_range>([&] { merge({six, six, six}); }), "culprit");

  reshape({6}, floats({1, 6}));
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "culprit");
  OptimizerOptionsOpaque expanded;
  expanded.SetAllowExpandedDims(true);
  EXPECT_EQ(runtime->GetOutputTensorInfo(load(expanded), 0), floats({1, 6}));

  IConnectableLayer* layer = fresh().AddPrecompiledLayer({}, nullptr, {}, "culprit");
  surround(*network, layer, {six}, {six});
  EXPECT_MENTIONS(refusal<InvalidArgumentException>(), "culprit");
  layer = fresh().AddStandInLayer({1, 1}, "culprit");
  surround(*network, layer, {six}, {six});
  EXPECT_MENTIONS(refusal<InvalidArgumentException>(), "culprit");
}

TEST_F(ArmNnLayers, CheckTheirConnections) {
  IConnectableLayer* first = network->AddFloorLayer("first");
  IConnectableLayer* second = network->AddFloorLayer("second");
  IOutputSlot& input = network->AddInputLayer(0, "x")->GetOutputSlot(0);
  connect(first, second, floats({1}));
  connect(second, first, floats({1}));
  connect(second, network->AddOutputLayer(0), floats({1}));
  EXPECT_MENTIONS(refusal<GraphValidationException>(), "first");
  EXPECT_THROW(input.Connect(first->GetInputSlot(0)), InvalidArgumentException);
  second->GetOutputSlot(0).Disconnect(first->GetInputSlot(0));
  EXPECT_EQ(second->GetOutputSlot(0).GetNumConnections(), 1U);
  EXPECT_EQ(input.Connect(first->GetInputSlot(0)), 0);
  EXPECT_EQ(first->GetInputSlot(0).GetConnection(), &input);
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "not set on Input layer \"x\"");
  input.SetTensorInfo(floats({1}));
  load();
  EXPECT_EQ(run({{2.5}}), Floats{2});

  EXPECT_THROW(input.GetConnection(1), InvalidArgumentException);
  EXPECT_THROW(network->AddInputLayer(0), InvalidArgumentException);
  EXPECT_THROW(input.Connect(INetwork::Create()->AddFloorLayer()->GetInputSlot(0)),
               InvalidArgumentException);
  EXPECT_MENTIONS(thrown<InvalidArgumentException>([&] { network->AddLstmLayer({}, {}); }),
                  "m_InputToForgetWeights");
}

TEST_F(ArmNnLayers, InferShapesOnlyWhenAsked) {
  const TensorInfo unknown = floats(TensorShape(Dimensionality::NotSpecified));
  const auto build = [&](const NetworkOptions& options) {
    IConnectableLayer* tile = fresh(options).AddTileLayer(TileDescriptor({1, 2}));
    IConnectableLayer* swap = network->AddTransposeLayer(PermutationVector{1, 0});
    connect(network->AddInputLayer(0), tile, floats({3, 1}));
    connect(tile, swap, unknown);
    connect(swap, network->AddOutputLayer(0), unknown);
    return &swap->GetOutputSlot(0);
  };
  build({});
  EXPECT_MENTIONS(refusal<LayerValidationException>(), "InferAndValidate");
  OptimizerOptionsOpaque options;
  options.SetShapeInferenceMethod(ShapeInferenceMethod::InferAndValidate);
  EXPECT_EQ(runtime->GetOutputTensorInfo(load(options), 0), floats({2, 3}));
  EXPECT_EQ(run({counting(3)}), (Floats{0, 1, 2, 0, 1, 2}));

  const IOutputSlot* last = build({{"ShapeInferenceMethod", {{"InferAndValidate", true}}}});
  EXPECT_TRUE(last->IsTensorInfoSet());
  EXPECT_EQ(last->GetTensorInfo(), floats({2, 3}));

  using Shapes = std::vector<TensorShape>;
  Convolution2dDescriptor convolution;
  convolution.m_BiasEnabled = true;
  EXPECT_EQ(
      fresh().AddConvolution2dLayer(convolution)->InferOutputShapes({{1, 2, 5, 4}, {7, 2, 3, 3}}),
      (Shapes{{1, 7, 3, 2}}));
  EXPECT_EQ(network->AddGatherLayer({})->InferOutputShapes({{5, 2}, {3}}), (Shapes{{3, 2}}));
  EXPECT_EQ(network->AddComparisonLayer({})->InferOutputShapes({{5, 1}, {1, 3}}), (Shapes{{5, 3}}));
  EXPECT_THROW(network->AddMergeLayer()->InferOutputShapes({{2}, {3}}), LayerValidationException);
}

TEST_F(ArmNnLayers, AreVisitedInOrder) {
  IConnectableLayer* last = network->AddFloorLayer("c");
  IConnectableLayer* first = network->AddFloorLayer("b");
  connect(last, network->AddOutputLayer(4, "d"), floats({2}));
  connect(first, last, floats({2}));
  connect(network->AddInputLayer(9, "a"), first, floats({2}));
  const auto order = [](const Visits& visits) {
    std::string text;
    for (const Visits::Visit& visit : visits.all) text += visit.name + std::to_string(visit.id);
    return text;
  };
  EXPECT_EQ(order(Visits(*network)), "a9b0c0d4");
  EXPECT_EQ(order(Visits(*optimize())), "a9b0c0d4");

  dunnock::Builder builder;
  builder.input("x", {dunnock::DataType::Float32, {2}});
  builder.output("z", builder.input("y", {dunnock::DataType::Float32, {3}}));
  network = INetwork::FromDunnock(builder.build());
  EXPECT_THROW(network->AddFloorLayer(), InvalidArgumentException);
  const IOptimizedNetworkPtr optimized = optimize();
  network.reset();
  const Visits visits(*optimized);
  EXPECT_EQ(order(visits), "x0y1model0z0");
  EXPECT_EQ(visits.of(LayerType::Output).layer->GetInputSlot(0).GetTensorInfo(), floats({3}));
}

TEST(ArmNnSupport, AnswersWithReasons) {
  const TensorInfo six = floats({2, 3});
  std::string reason;
  for (const char* name : {"CpuRef", "CpuAcc"}) {
    const LayerSupportHandle support = GetILayerSupportByBackendId(name);
    EXPECT_TRUE(support.IsBackendRegistered());
    EXPECT_TRUE(support.IsReshapeSupported(six, floats({6}), TensorShape{6}, reason)) << reason;
    EXPECT_TRUE(support.IsMergeSupported(six, six, six, reason)) << reason;
    EXPECT_TRUE(support.IsInputSupported(six) && support.IsOutputSupported(six) &&
                support.IsConstantSupported(six));
    const TensorInfo weights({4, 3, 1, 1}, DataType::Float32, 1, 0, true);
    EXPECT_TRUE(support.IsConvolution2dSupported(floats({1, 3, 2, 2}), floats({1, 4, 2, 2}), {},
                                                 weights, {}, reason))
        << reason;
    EXPECT_FALSE(
        support.IsReshapeSupported(six, {{6}, DataType::Signed32}, TensorShape{6}, reason));
    EXPECT_MENTIONS(reason, "int32");
    EXPECT_FALSE(support.IsMergeSupported(six, floats({6}), six, reason));
    EXPECT_MENTIONS(reason, "[6]");
    EXPECT_FALSE(support.IsStackSupported({&six}, six, {0, 2, {2, 3}}, reason));
    EXPECT_MENTIONS(reason, "needs 2 inputs");
    EXPECT_FALSE(support.IsStandInSupported({&six}, {&six}, {1, 1}));
    EXPECT_TRUE(HasMatchingCapability({"NonConstWeights", true}, name));
  }
  EXPECT_FALSE(GetILayerSupportByBackendId("EthosNAcc").IsInputSupported(six, reason));
  EXPECT_MENTIONS(reason, "EthosNAcc");
  EXPECT_FALSE(HasCapability("NonConstWeights", "EthosNAcc"));
}

TEST_F(ArmNnLayers, ImportOnlyAlignedMemory) {
  surround(*network, network->AddFloorLayer(), {floats({1})}, {floats({1})});
  Floats memory{1.5, 0, 0, 0};
  const Tensor odd(floats({1}), reinterpret_cast<char*>(&memory[2]) + 1);
  const Tensor input(floats({1}), &memory[0]), output(floats({1}), &memory[1]);
  load({}, {MemorySource::Malloc, MemorySource::Malloc, true});
  EXPECT_THROW(runtime->EnqueueWorkload(id, {{0, odd}}, {{0, output}}), MemoryImportException);
  EXPECT_THROW(runtime->EnqueueWorkload(id, {{0, input}}, {{0, odd}}), MemoryExportException);
  runtime->EnqueueWorkload(id, {{0, input}}, {{0, output}});
  EXPECT_MENTIONS(profile(), "SyncMemGeneric");
  EXPECT_EQ(profile().find("CopyMemGeneric"), std::string::npos);

  load({}, profiled);
  EXPECT_TRUE(runtime->ImportInputs(id, {{0, odd}}, MemorySource::Malloc).empty());
  runtime->EnqueueWorkload(id, {{0, odd}}, {{0, output}});
  EXPECT_MENTIONS(profile(), "CopyMemGeneric");
}

TEST_F(ArmNnLayers, TakeMemoryFromTheProgramsAllocator) {
  struct Counting : ICustomAllocator {
    void* allocate(std::size_t bytes, std::size_t alignment) override {
      ++live;
      return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
    }
    void free(void* memory) override {
      --live;
      std::free(memory);
    }
    MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }
    std::atomic<int> live = 0;
  };
  const auto allocator = std::make_shared<Counting>();
  runtime = IRuntime::Create({.m_CustomAllocatorMap = {{backend, allocator}}});
  const Floats weights = counting(4);
  surround(*network, network->AddFullyConnectedLayer({}, {floats({2, 2}), weights}, {}),
           {floats({1, 2})}, {floats({1, 2})});
  load();
  EXPECT_EQ(run({{1, 1}}), (Floats{2, 4}));
  EXPECT_GT(allocator->live, 0);
  runtime.reset();
  EXPECT_EQ(allocator->live, 0);
}

TEST_F(ArmNnLayers, AThreadpoolRunsByPriorityAndStarvesNone) {
  struct Callback : IAsyncExecutionCallback {
    explicit Callback(std::function<void(Status)> action) : act(std::move(action)) {}
    void Notify(Status status, InferenceTimingPair) override { act(status); }
    std::function<void(Status)> act;
  };
  surround(*network, network->AddFloorLayer(), {floats({1})}, {floats({1})});
  load({}, {true, MemorySource::Undefined, MemorySource::Undefined});
  const Floats x{3.5};
  Floats y{0};
  std::string order;
  std::promise<void> started, released;
  const Threadpool::Handles handles{runtime->CreateWorkingMemHandle(id)};
  EXPECT_THROW(Threadpool(2, runtime.get(), handles), RuntimeException);
  Threadpool pool(1, runtime.get(), handles);
  // The first run has no tensors, and holds the thread while the others are queued.
  pool.Schedule(id, {}, {}, QosExecPriority::Low, std::make_shared<Callback>([&](Status status) {
                  EXPECT_EQ(status, Status::Failure);
                  started.set_value();
                  released.get_future().wait();
                }));
  started.get_future().wait();
  for (const int priority : {0, 1, 2, 2, 2, 2}) {
    pool.Schedule(id, {{0, {floats({1}), x}}}, {{0, {floats({1}), y.data()}}},
                  static_cast<QosExecPriority>(priority),
                  std::make_shared<Callback>(
                      [&order, priority](Status) { order += std::to_string(priority); }));
  }
  EXPECT_THROW(pool.Schedule(id + 1, {}, {}, QosExecPriority::Low, nullptr), RuntimeException);
  released.set_value();
  pool.TerminateThreadPool();
  EXPECT_EQ(order, "222120");
  EXPECT_EQ(y, Floats{3});
}

TEST(ArmNnDescriptors, WorkOutAxesAndViews) {
  EXPECT_THROW(PermutationVector({0, 0}), InvalidArgumentException);
  EXPECT_TRUE(PermutationVector({1, 2, 0}).IsInverse({2, 0, 1}));
  EXPECT_TRUE(
      BatchMatMulDescriptor::GetPermuteVec(DataLayout::NHWC, {1, 2, 3, 4}).IsEqual({0, 2, 1, 3}));
  const StridedSliceDescriptor slice({-2}, {-9}, {-1});
  EXPECT_EQ(slice.GetStartForAxis({5}, 0), 3);
  EXPECT_EQ(slice.GetStopForAxis({5}, 0, 3), -1);
  const std::vector<TensorShape> parts{{2, 1}, {2, 3}, {2, 1}};
  EXPECT_EQ(CreateDescriptorForConcatenation(parts.begin(), parts.end(), 1).GetViewOrigin(2)[1],
            4U);
  EXPECT_THROW(CreateDescriptorForConcatenation(parts.begin(), parts.end(), 0),
               InvalidArgumentException);
  EXPECT_EQ(ViewsDescriptor(2).SetViewSize(2, 0, 1), Status::Failure);
}

}  // namespace
}  // namespace armnn::layer_tests
