// replay BACKENDS_FOLDER RUN_FOLDER: built against Arm NN itself, runs what recording.hpp saved.
// It writes the file replayedID for each outputID, and prints each id with its type.

#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <list>
#include <stdexcept>

namespace {

namespace fs = std::filesystem;
using Bytes = std::vector<std::uint8_t>;

Bytes read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void replay(const std::string& backends_folder, const fs::path& folder) {
  armnn::IRuntime::CreationOptions options;
  options.m_DynamicBackendsPath = backends_folder;
  const auto runtime = armnn::IRuntime::Create(options);
  const auto deserializer = armnnDeserializer::IDeserializer::Create();
  const auto network = deserializer->CreateNetworkFromBinary(read(folder / "network.armnn"));
  armnn::NetworkId id = 0;
  std::string reason;
  auto optimized = armnn::Optimize(*network, {"CpuRef"}, runtime->GetDeviceSpec());
  if (runtime->LoadNetwork(id, std::move(optimized), reason) != armnn::Status::Success) {
    throw std::runtime_error(reason);
  }

  std::list<Bytes> buffers;
  armnn::InputTensors inputs;
  armnn::OutputTensors outputs;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    const std::string name = path.filename();
    const bool is_input = name.rfind("input", 0) == 0;
    if (!is_input && name.rfind("output", 0) != 0) continue;
    const int binding = std::stoi(name.substr(is_input ? 5 : 6));
    armnn::TensorInfo info = is_input ? runtime->GetInputTensorInfo(id, binding)
                                      : runtime->GetOutputTensorInfo(id, binding);
    if (info.GetNumBytes() != fs::file_size(path)) {
      throw std::runtime_error(name + " has another size in Arm NN");
    }
    if (is_input) {
      info.SetConstant();
      inputs.emplace_back(binding,
                          armnn::ConstTensor(info, buffers.emplace_back(read(path)).data()));
    } else {
      outputs.emplace_back(binding,
                           armnn::Tensor(info, buffers.emplace_back(info.GetNumBytes()).data()));
    }
  }
  if (runtime->EnqueueWorkload(id, inputs, outputs) != armnn::Status::Success) {
    throw std::runtime_error("the run failed");
  }
  for (const auto& [binding, tensor] : outputs) {
    std::ofstream(folder / ("replayed" + std::to_string(binding)), std::ios::binary)
        .write(static_cast<const char*>(tensor.GetMemoryArea()), tensor.GetNumBytes());
    std::cout << binding << ' ' << armnn::GetDataTypeName(tensor.GetDataType()) << '\n';
  }
}

}  // namespace

int main(int count, char** words) {
  try {
    if (count != 3) throw std::runtime_error("usage: replay BACKENDS_FOLDER RUN_FOLDER");
    replay(words[1], words[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
