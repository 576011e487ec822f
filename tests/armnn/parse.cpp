// parse digits.onnx: loads the demo's model, and prints its output's shape, with one more axis.

#include <armnn/ArmNN.hpp>
#include <armnn/utility/NumericCast.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnOnnxParser/Version.hpp>
#include <armnnTfLiteParser/Version.hpp>
#include <armnnUtils/TensorUtils.hpp>
#include <iostream>

static_assert(__cplusplus == 201402L, "the layer mustn't raise the standard");
static_assert(DUNNOCK_ARMNN, "these are Arm NN's own headers");

int main(int /*count*/, char** words) {
  const auto runtime = armnn::IRuntime::Create({});
  const auto parser = armnnOnnxParser::IOnnxParser::Create();
  const auto network = parser->CreateNetworkFromBinaryFile(words[1], {{"image", {1, 1, 8, 8}}});
  armnn::NetworkId id = 0;
  runtime->LoadNetwork(id, armnn::Optimize(*network, {"CpuAcc"}, runtime->GetDeviceSpec()));
  std::cout << armnnUtils::ExpandDims(runtime->GetOutputTensorInfo(id, 0).GetShape(), 0) << '\n';
}
