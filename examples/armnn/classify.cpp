// Classifies a photo through Arm NN's API. It builds against Arm NN or against Dunnock, and needs
// stb's headers to read the photo.
//
//   armnn_classify MODEL.tflite PHOTO [BACKEND...]
//
// The model takes 8-bit pixels, as [1, height, width, 3], and gives 8-bit scores.

#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <cstdint>
#include <iostream>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>

namespace {

std::vector<std::uint8_t> read_photo(const char* path, const armnn::TensorShape& shape) {
  if (shape.GetNumDimensions() != 4 || shape[0] != 1 || shape[3] != 3) {
    throw std::runtime_error("the model's input isn't [1, height, width, 3]");
  }
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> photo(
      stbi_load(path, &width, &height, nullptr, 3), stbi_image_free);
  std::vector<std::uint8_t> pixels(shape.GetNumElements());
  if (!photo ||
      stbir_resize_uint8(photo.get(), width, height, 0, pixels.data(), static_cast<int>(shape[2]),
                         static_cast<int>(shape[1]), 0, 3) == 0) {
    throw std::runtime_error(std::string("can't read the photo ") + path);
  }
  return pixels;
}

void print_best(const std::vector<std::uint8_t>& scores, const armnn::TensorInfo& info) {
  std::vector<std::size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::stable_sort(classes.begin(), classes.end(), [&](std::size_t left, std::size_t right) {
    return scores[left] > scores[right];
  });
  classes.resize(std::min<std::size_t>(classes.size(), 3));
  for (const std::size_t index : classes) {
    std::cout << "class " << index << ": "
              << armnn::Dequantize(scores[index], info.GetQuantizationScale(),
                                   info.GetQuantizationOffset())
              << '\n';
  }
}

void classify(const char* model, const char* photo, const std::vector<armnn::BackendId>& backends) {
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  const armnn::INetworkPtr network = parser->CreateNetworkFromBinaryFile(model);
  const armnn::BindingPointInfo input =
      parser->GetNetworkInputBindingInfo(0, parser->GetSubgraphInputTensorNames(0).at(0));
  const armnn::BindingPointInfo output =
      parser->GetNetworkOutputBindingInfo(0, parser->GetSubgraphOutputTensorNames(0).at(0));
  armnn::VerifyTensorInfoDataType(input.second, armnn::DataType::QAsymmU8);
  armnn::VerifyTensorInfoDataType(output.second, armnn::DataType::QAsymmU8);

  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create(armnn::IRuntime::CreationOptions());
  armnn::IOptimizedNetworkPtr optimized =
      armnn::Optimize(*network, backends, runtime->GetDeviceSpec());
  if (!optimized) throw std::runtime_error("the back ends can't run the model");
  armnn::NetworkId id = 0;
  std::string reason;
  if (runtime->LoadNetwork(id, std::move(optimized), reason) != armnn::Status::Success) {
    throw std::runtime_error(reason);
  }

  const std::vector<std::uint8_t> pixels = read_photo(photo, input.second.GetShape());
  std::vector<std::uint8_t> scores(output.second.GetNumElements());
  const armnn::InputTensors inputs{{input.first, armnn::ConstTensor(input.second, pixels.data())}};
  const armnn::OutputTensors outputs{{output.first, armnn::Tensor(output.second, scores.data())}};
  if (runtime->EnqueueWorkload(id, inputs, outputs) != armnn::Status::Success) {
    throw std::runtime_error("the run failed");
  }
  print_best(scores, output.second);
}

}  // namespace

int main(int count, char** words) {
  if (count < 3) {
    std::cerr << "usage: armnn_classify MODEL.tflite PHOTO [BACKEND...]\n";
    return 2;
  }
  std::vector<armnn::BackendId> backends(words + 3, words + count);
  if (backends.empty()) backends = {armnn::Compute::CpuAcc, armnn::Compute::CpuRef};
  try {
    classify(words[1], words[2], backends);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
