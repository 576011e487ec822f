#include <gtest/gtest.h>

#include <armnn/ArmNN.hpp>
#include <armnn/BackendRegistry.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <armnnUtils/DataLayoutIndexed.hpp>
#include <cstring>
#include <thread>

#include "compat/layers.hpp"
#include "dunnock/builder.hpp"
#include "running/optimized.hpp"

namespace armnn {
namespace {

namespace op = dunnock::op;
using Floats = std::vector<float>;
using Messages = std::vector<std::string>;

const TensorInfo kPair({2}, DataType::Float32);

/// Gives a - b, and the running sum of a, which only `ref` has.
dunnock::Network two_by_two(const dunnock::Shape& shape = {2}) {
  dunnock::Builder builder;
  const dunnock::Value a = builder.input("a", {dunnock::DataType::Float32, shape});
  const dunnock::Value b = builder.input("b", {dunnock::DataType::Float32, shape});
  builder.output("difference", builder.add(op::Binary{op::BinaryKind::Subtract}, {a, b},
                                           {.name = "\"minus\xff"}));
  builder.output("sums", builder.add(op::CumulativeSum{}, {a, builder.integers({0})}));
  return builder.build();
}

bool mentions(const Messages& messages, const std::string& words) {
  return std::ranges::any_of(
      messages, [&](const std::string& line) { return line.find(words) != std::string::npos; });
}

class ArmNn : public testing::Test {
 protected:
  IOptimizedNetworkPtr optimize(const std::vector<BackendId>& backends,
                                const OptimizerOptionsOpaque& options = {}) {
    messages.clear();
    return Optimize(*network, backends, runtime->GetDeviceSpec(), options, messages);
  }

  NetworkId load(const INetworkProperties& properties = {}) {
    NetworkId id = -1;
    std::string reason;
    EXPECT_EQ(runtime->LoadNetwork(id, optimize({Compute::CpuAcc}), reason, properties),
              Status::Success);
    return id;
  }

  IRuntimePtr runtime = IRuntime::Create({});
  INetworkPtr network = INetwork::FromDunnock(two_by_two());
  Messages messages;
  Floats a{5, 7}, b{1, 2}, difference{0, 0}, sums{0, 0};
  InputTensors inputs{{1, ConstTensor(kPair, b)}, {0, ConstTensor(kPair, a.data())}};
  OutputTensors outputs{{0, Tensor(kPair, difference.data())}, {1, Tensor(kPair, sums.data())}};
};

TEST_F(ArmNn, BindsByIdAndOutlivesTheNetwork) {
  const NetworkId id = load();
  network.reset();
  EXPECT_EQ(runtime->GetOutputTensorInfo(id, 1), kPair);
  EXPECT_TRUE(runtime->GetInputTensorInfo(id, 0).IsConstant());
  EXPECT_THROW(runtime->GetInputTensorInfo(id, 2), InvalidArgumentException);
  // Only the count of elements has to match.
  inputs[0].second.GetShape() = {1, 2, 1};
  ASSERT_EQ(runtime->EnqueueWorkload(id, inputs, outputs), Status::Success);
  EXPECT_EQ(difference, (Floats{4, 5}));
  EXPECT_EQ(sums, (Floats{5, 12}));
}

TEST_F(ArmNn, TakesOverlappingAndUnalignedMemory) {
  const NetworkId id = load();
  alignas(float) std::array<char, 20> bytes{};
  std::memcpy(&bytes[1], b.data(), 8);
  ASSERT_EQ(
      runtime->EnqueueWorkload(id, {inputs[1], {1, ConstTensor(kPair, &bytes[1])}},
                               {{0, Tensor(kPair, a.data())}, {1, Tensor(kPair, &bytes[11])}}),
      Status::Success);
  std::memcpy(sums.data(), &bytes[11], 8);
  EXPECT_EQ(a, (Floats{4, 5}));
  EXPECT_EQ(sums, (Floats{5, 12}));
}

TEST_F(ArmNn, FollowsBuffersThatStayOrMove) {
  const NetworkId id = load();
  runtime->EnqueueWorkload(id, inputs, outputs);
  a[0] = 9;
  runtime->EnqueueWorkload(id, inputs, outputs);
  EXPECT_EQ(difference, (Floats{8, 5}));
  // An output that overlaps an input is copied in every run.
  outputs[0].second = Tensor(kPair, a.data());
  for (int run = 0; run < 2; ++run) runtime->EnqueueWorkload(id, inputs, outputs);
  EXPECT_EQ(a, (Floats{7, 3}));
  EXPECT_EQ(sums, (Floats{8, 13}));
}

TEST_F(ArmNn, RefusesWrongTensors) {
  const NetworkId id = load();
  runtime->EnqueueWorkload(id, inputs, outputs);
  for (const ConstTensor& wrong : {ConstTensor(TensorInfo({3}, DataType::Float32), a.data()),
                                   ConstTensor(TensorInfo({2}, DataType::Signed32), a.data()),
                                   ConstTensor(kPair, nullptr), ConstTensor()}) {
    EXPECT_THROW(runtime->EnqueueWorkload(id, {inputs[0], {0, wrong}}, outputs),
                 InvalidArgumentException);
  }
  for (const InputTensors& wrong : {InputTensors{}, InputTensors{inputs[0], inputs[0]},
                                    InputTensors{inputs[0], inputs[1], inputs[1]}}) {
    EXPECT_THROW(runtime->EnqueueWorkload(id, wrong, outputs), InvalidArgumentException);
  }
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs, {outputs[0]}), InvalidArgumentException);
  EXPECT_EQ(runtime->EnqueueWorkload(id, inputs, outputs), Status::Success);
}

TEST_F(ArmNn, DynamicPortsTakeTheCallersShapes) {
  network = INetwork::FromDunnock(two_by_two({dunnock::kDynamic}));
  const NetworkId id = load();
  EXPECT_FALSE(runtime->GetOutputTensorInfo(id, 0).GetShape().AreAllDimensionsSpecified());
  ASSERT_EQ(runtime->EnqueueWorkload(id, inputs, outputs), Status::Success);
  EXPECT_EQ(sums, (Floats{5, 12}));
  outputs[1].second.GetShape() = {1};
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs, outputs), InvalidArgumentException);
}

TEST_F(ArmNn, SizesOutputsUnlessTheDataDoes) {
  for (const bool by_data : {false, true}) {
    dunnock::Builder builder;
    const dunnock::Value x = builder.input("x", {dunnock::DataType::Float32, {2}});
    const dunnock::Value trips = builder.constant(dunnock::Tensor::of<std::int64_t>({}, {5}));
    const dunnock::Value yes = builder.constant(dunnock::TensorView({}, std::array{true}));
    const auto three_trips = [&](const dunnock::Trip& trip) {
      const dunnock::Value go_on =
          builder.add(op::Compare{op::CompareKind::Less},
                      {trip.index, builder.constant(dunnock::Tensor::of<std::int64_t>({}, {2}))});
      return dunnock::TripResult{.collected = {x}, .go_on = go_on};
    };
    builder.output("y", by_data ? builder.add(op::NonZero{}, {x})
                                : builder.add_loop({trips, yes}, three_trips)[0]);
    network = INetwork::FromDunnock(builder.build());
    const TensorShape shape = runtime->GetOutputTensorInfo(load(), 0).GetShape();
    EXPECT_TRUE(by_data ? !shape.AreAllDimensionsSpecified() : shape == TensorShape({3, 2}))
        << shape;
  }
}

TEST_F(ArmNn, UnloadsAndRefusesLoads) {
  const NetworkId first = load();
  NetworkId second = load(INetworkProperties(true, true));
  EXPECT_EQ(runtime->UnloadNetwork(first), Status::Success);
  EXPECT_EQ(runtime->UnloadNetwork(first), Status::Failure);
  EXPECT_EQ(runtime->GetProfiler(first), nullptr);
  EXPECT_THROW(runtime->EnqueueWorkload(first, inputs, outputs), std::out_of_range);
  EXPECT_EQ(runtime->EnqueueWorkload(second, inputs, outputs), Status::Success);

  std::string reason;
  EXPECT_EQ(runtime->LoadNetwork(second, {nullptr, nullptr}), Status::Failure);
  EXPECT_EQ(runtime->LoadNetwork(second, optimize({"CpuRef"}), reason,
                                 {false, MemorySource::DmaBuf, MemorySource::Undefined}),
            Status::Failure);
  EXPECT_TRUE(mentions({reason}, "Malloc"));
}

TEST_F(ArmNn, FallsBackOnlyFromArmNnsNames) {
  optimize({"CpuAcc", "CpuRef"});
  EXPECT_EQ(messages, Messages{});
  optimize({"CpuAcc"});
  EXPECT_EQ(messages, Messages{"WARNING: falling back to CpuRef for CumulativeSum"});
  EXPECT_THROW(optimize({"cpu"}), InvalidArgumentException);
  EXPECT_TRUE(mentions(messages, "CumulativeSum"));
}

TEST_F(ArmNn, PassesOverUnknownBackEnds) {
  EXPECT_EQ(
      optimize({"EthosNAcc", Compute::CpuRef})->optimized().prepared->model.nodes()[0].backend,
      "ref");
  EXPECT_TRUE(mentions(messages, "EthosNAcc"));
  EXPECT_THROW(optimize({"EthosNAcc"}), InvalidArgumentException);
  EXPECT_TRUE(mentions(messages, "ERROR"));
  EXPECT_THROW(optimize({}), InvalidArgumentException);
  EXPECT_TRUE(runtime->GetDeviceSpec().GetSupportedBackends().contains(Compute::CpuAcc));
  EXPECT_TRUE(BackendRegistryInstance().IsBackendRegistered("CpuRef"));
}

TEST_F(ArmNn, TakesOptionsInBothSpellings) {
  OptimizerOptions old(false, false, false, true);
  old.m_ModelOptions.push_back({"CpuAcc", {{"FastMathEnabled", true}, {"NumberOfThreads", 3U}}});
  OptimizerOptionsOpaque options = old;
  EXPECT_TRUE(options.GetImportEnabled());
  options.AddModelOption({"GpuAcc", {{"SaveCachedNetwork", false}, {"MLGOTuningFilePath", "x"}}});
  EXPECT_EQ(optimize({"CpuRef"}, options)->optimized().prepared->model.context().threads(), 3);
  EXPECT_EQ(messages,
            Messages{"WARNING: GpuAcc's option MLGOTuningFilePath = x has no effect in Dunnock"});
  EXPECT_THROW(optimize({"CpuRef"}, {true, false, true}), InvalidArgumentException);
}

TEST_F(ArmNn, HandlesRunOnSeveralThreads) {
  EXPECT_EQ(runtime->CreateWorkingMemHandle(load()), nullptr);
  const NetworkId id = load({true, MemorySource::Undefined, MemorySource::Undefined, true});
  EXPECT_EQ(runtime->EnqueueWorkload(id, inputs, outputs), Status::Failure);
  const auto work = [&](float own) {
    const std::unique_ptr<experimental::IWorkingMemHandle> handle =
        runtime->CreateWorkingMemHandle(id);
    for (int run = 0; run < 50; ++run) {
      const Floats given{own, static_cast<float>(run)};
      Floats found(4);
      ASSERT_EQ(runtime->Execute(*handle, {inputs[0], {0, ConstTensor(kPair, given)}},
                                 {{0, Tensor(kPair, &found[0])}, {1, Tensor(kPair, &found[2])}}),
                Status::Success);
      ASSERT_EQ(found, (Floats{own - 1, given[1] - 2, own, own + given[1]}));
      if (run == 25) handle->Free();
      ASSERT_EQ(handle->IsAllocated(), run != 25);
    }
  };
  {
    const std::jthread first(work, 100.0F);
    const std::jthread second(work, 200.0F);
  }
  std::ostringstream summary;
  runtime->GetProfiler(id)->AnalyzeEventsAndWriteResults(summary);
  EXPECT_TRUE(mentions({summary.str()}, "\n100\t")) << summary.str();
}

TEST_F(ArmNn, RunsImportedTensors) {
  const NetworkId id = load();
  const auto input_ids = runtime->ImportInputs(id, {inputs[0]}, MemorySource::Malloc);
  const auto output_ids = runtime->ImportOutputs(id, outputs, MemorySource::Malloc);
  ASSERT_EQ(runtime->EnqueueWorkload(id, {inputs[1]}, {}, input_ids, output_ids), Status::Success);
  EXPECT_EQ(difference, (Floats{4, 5}));
  runtime->ClearImportedOutputs(id, output_ids);
  EXPECT_THROW(runtime->EnqueueWorkload(id, inputs, {}, {}, output_ids), InvalidArgumentException);
  EXPECT_THROW(runtime->ImportInputs(id, inputs, MemorySource::DmaBuf), MemoryImportException);
}

TEST_F(ArmNn, ProfilesOnlyWhileEnabled) {
  const NetworkId id = load();
  const std::shared_ptr<IProfiler> profiler = runtime->GetProfiler(id);
  const auto json_after_run = [&](bool enabled) {
    profiler->EnableProfiling(enabled);
    runtime->EnqueueWorkload(id, inputs, outputs);
    std::ostringstream json;
    profiler->Print(json);
    return json.str();
  };
  EXPECT_TRUE(mentions({json_after_run(false)}, R"("raw": [])"));
  const std::string json = json_after_run(true);
  EXPECT_TRUE(mentions({json}, R"(_\"minus?_#)")) << json;
  EXPECT_EQ(json_after_run(false), json);
}

TEST_F(ArmNn, LogsToSinksAboveTheFilter) {
  struct Sink : LogSink {
    void Consume(const std::string& line) override { lines.push_back(line); }
    Messages lines;
  };
  const auto sink = std::make_shared<Sink>();
  ConfigureLogging(false, false, LogSeverity::Error);
  SimpleLogger<LogSeverity::Warning>::Get().AddSink(sink);
  SimpleLogger<LogSeverity::Error>::Get().AddSink(sink);
  ARMNN_LOG(warning) << "filtered";
  runtime->UnloadNetwork(7);
  ConfigureLogging(false, false, LogSeverity::Trace);
  ARMNN_LOG(error) << "unheard";
  EXPECT_EQ(sink->lines, Messages{"Error: no loaded network has the id 7"});
}

/// An ONNX file of one node from x to y, which are vectors. The parsers tell formats by their
/// contents, so it serves for both.
std::vector<std::uint8_t> onnx_file(const std::string& operation, bool dynamic) {
  const auto field = [](int number, const std::string& bytes) {
    return std::string{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size())} + bytes;
  };
  const auto first_field = [](char value) { return std::string{8, value}; };
  const std::string shape = field(1, dynamic ? field(2, "n") : first_field(2));
  const std::string type = field(2, field(1, first_field(1) + field(2, shape)));
  const std::string graph = field(1, field(1, "x") + field(2, "y") + field(4, operation)) +
                            field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
  const std::string model = first_field(8) + field(7, graph) + field(8, {16, 17});
  return {model.begin(), model.end()};
}

TEST(ArmNnParsers, FailAsArmNnDoes) {
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  EXPECT_THROW(parser->GetSubgraphInputTensorNames(0), ParseException);
  EXPECT_THROW(parser->CreateNetworkFromBinaryFile(nullptr), InvalidArgumentException);
  EXPECT_THROW(parser->CreateNetworkFromBinaryFile("no such file"), FileNotFoundException);
  EXPECT_THROW(parser->CreateNetworkFromBinary({}), InvalidArgumentException);
  EXPECT_THROW(parser->CreateNetworkFromBinary({1, 2, 3}), ParseException);
  EXPECT_THROW(parser->CreateNetworkFromBinary(onnx_file("Unheard", false)), ParseException);
  EXPECT_MENTIONS(layer_tests::thrown<ParseException>(
                      [&] { parser->CreateNetworkFromBinary(onnx_file("Relu", true)); }),
                  "FromDunnock");
  parser->CreateNetworkFromBinary(onnx_file("Relu", false));
  EXPECT_EQ(parser->GetSubgraphOutputTensorNames(0), Messages{"y"});
  EXPECT_EQ(parser->GetNetworkOutputBindingInfo(0, "y"), BindingPointInfo(0, kPair));
  EXPECT_THROW(parser->GetNetworkInputBindingInfo(0, "y"), ParseException);
  EXPECT_THROW(parser->GetNetworkInputBindingInfo(1, "x"), ParseException);
}

TEST_F(ArmNn, AStandInFailsOnlyWhenOptimised) {
  armnnTfLiteParser::ITfLiteParser::TfLiteParserOptions options;
  options.m_StandInLayerForUnsupported = true;
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create(options);
  network = parser->CreateNetworkFromBinary(onnx_file("Unheard", false));
  EXPECT_THROW(optimize({"CpuAcc"}), InvalidArgumentException);
  EXPECT_TRUE(mentions(messages, "Unheard"));
}

TEST(ArmNnParsers, OnnxNeedsShapesForDynamicInputs) {
  const auto parser = armnnOnnxParser::IOnnxParser::Create();
  EXPECT_THROW(parser->CreateNetworkFromBinary(onnx_file("Relu", true)), ParseException);
  parser->CreateNetworkFromBinary(onnx_file("Relu", true), {{"x", {2}}});
  EXPECT_EQ(parser->GetNetworkOutputBindingInfo("y").second, kPair);
  EXPECT_THROW(parser->GetNetworkInputBindingInfo("z"), InvalidArgumentException);
  EXPECT_THROW(parser->CreateNetworkFromTextFile("model.prototxt"), ParseException);
}

TEST_F(ArmNn, DrawsTheGraph) {
  std::ostringstream dot;
  EXPECT_EQ(optimize({"CpuAcc"})->SerializeToDot(dot), Status::Success);
  EXPECT_TRUE(mentions({dot.str()}, "CumulativeSum"));
}

TEST(ArmNnTypes, Shapes) {
  EXPECT_EQ(TensorShape().GetNumElements(), 0U);
  EXPECT_EQ(TensorShape(Dimensionality::Scalar).GetNumElements(), 1U);
  EXPECT_THROW(TensorShape(Dimensionality::NotSpecified).GetNumDimensions(),
               InvalidArgumentException);
  EXPECT_THROW(TensorShape(MaxNumOfTensorDimensions + 1), InvalidArgumentException);
  TensorShape shape({2, 3}, {true, false});
  EXPECT_EQ(shape.GetNumElements(), 2U);
  EXPECT_THROW(shape[1], InvalidArgumentException);
  shape.SetDimensionSize(1, 4);
  EXPECT_EQ(shape, TensorShape({2, 4}));
  EXPECT_THROW(shape[2], InvalidArgumentException);
  EXPECT_EQ(TensorInfo(shape, DataType::QuantisedSymm16).GetNumBytes(), 16U);
  EXPECT_THROW(ConstTensor(kPair, Floats(3)), InvalidArgumentException);
  EXPECT_EQ(armnnUtils::DataLayoutIndexed(DataLayout::NHWC).GetWidthIndex(), 2U);
}

TEST(ArmNnTypes, QuantizesAndPrints) {
  EXPECT_EQ(Quantize<std::int8_t>(2.5F, 1, 0), 3);
  EXPECT_EQ(Quantize<std::uint8_t>(-9, 0.5F, 4), 0);
  EXPECT_EQ(Quantize<std::int32_t>(1e20F, 1, 0), std::numeric_limits<std::int32_t>::max());
  EXPECT_EQ(Dequantize<std::uint8_t>(2, 0.5F, 4), -1);
  EXPECT_THROW(Optional<int>().value(), BadOptionalAccessException);
  std::ostringstream text;
  text << TensorShape({1, 2}) << BackendIdVector{"A", ParseComputeDevice("GpuAcc")};
  EXPECT_EQ(text.str(), "[1,2][A GpuAcc ]");
}

}  // namespace
}  // namespace armnn
