// bench_armnn MODEL...: times each .tflite or .armnn file on one thread, through Arm NN's API and
// through Dunnock's own. The two take turns, on the same buffers, and the median times are printed.

#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <chrono>
#include <cstdio>
#include <dunnock/dunnock.hpp>
#include <fstream>
#include <functional>

namespace {

using Clock = std::chrono::steady_clock;

/// Each load places its weights anew, which alone moves the time by a few percent.
constexpr int kLoads = 15;
constexpr auto kTurn = std::chrono::milliseconds(8);

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

/// The least of one turn's times, in microseconds.
double time_turn(const std::function<void()>& run) {
  Clock::duration least = Clock::duration::max();
  const auto end = Clock::now() + kTurn;
  for (int count = 0; count < 3 || Clock::now() < end; ++count) {
    const auto start = Clock::now();
    run();
    least = std::min(least, Clock::now() - start);
  }
  return std::chrono::duration<double, std::micro>(least).count();
}

/// A network, and its bindings by name.
struct Parsed {
  armnn::INetworkPtr network;
  std::function<int(const std::string& name, bool is_input)> binding;
};

Parsed parse(const std::string& path) {
  if (path.ends_with(".tflite")) {
    const std::shared_ptr parser = armnnTfLiteParser::ITfLiteParser::Create();
    return {parser->CreateNetworkFromBinaryFile(path.c_str()),
            [parser](const std::string& name, bool is_input) {
              return (is_input ? parser->GetNetworkInputBindingInfo(0, name)
                               : parser->GetNetworkOutputBindingInfo(0, name))
                  .first;
            }};
  }
  const std::shared_ptr reader = armnnDeserializer::IDeserializer::Create();
  std::ifstream file(path, std::ios::binary);
  return {reader->CreateNetworkFromBinary(file), [reader](const std::string& name, bool is_input) {
            return (is_input ? reader->GetNetworkInputBindingInfo(0, name)
                             : reader->GetNetworkOutputBindingInfo(0, name))
                .m_BindingId;
          }};
}

/// Dunnock's time, and then the Arm NN layer's.
std::pair<double, double> time_both(const std::string& path) {
  const auto model = dunnock::Model::load(path, {.threads = 1});
  auto session = model.session();

  const Parsed parsed = parse(path);
  const auto runtime = armnn::IRuntime::Create({});
  armnn::OptimizerOptionsOpaque options;
  options.AddModelOption({"CpuAcc", {{"NumberOfThreads", 1U}}});
  armnn::NetworkId id = 0;
  runtime->LoadNetwork(id, armnn::Optimize(*parsed.network, {"CpuAcc", "CpuRef"},
                                           runtime->GetDeviceSpec(), options));

  std::vector<dunnock::Tensor> buffers;
  std::vector<dunnock::Input> inputs;
  std::vector<dunnock::Output> outputs;
  armnn::InputTensors armnn_inputs;
  armnn::OutputTensors armnn_outputs;
  for (const dunnock::Port& port : model.inputs()) {
    const auto& shape = port.info.shape.is_static() ? port.info.shape : port.default_shape;
    const dunnock::Tensor& tensor = buffers.emplace_back(port.info.type, shape);
    const int binding = parsed.binding(port.name, true);
    inputs.emplace_back(tensor);
    armnn_inputs.emplace_back(binding, armnn::ConstTensor(runtime->GetInputTensorInfo(id, binding),
                                                          tensor.bytes().data()));
  }
  for (const dunnock::NamedTensor& result : session.run(inputs)) {
    const dunnock::Tensor& tensor = buffers.emplace_back(result.tensor);
    const int binding = parsed.binding(result.name, false);
    outputs.emplace_back(tensor);
    armnn_outputs.emplace_back(binding, armnn::Tensor(runtime->GetOutputTensorInfo(id, binding),
                                                      tensor.mutable_bytes().data()));
  }
  const auto own = [&] { session.run_into(inputs, outputs); };
  const auto layer = [&] {
    if (runtime->EnqueueWorkload(id, armnn_inputs, armnn_outputs) != armnn::Status::Success) {
      throw std::runtime_error("the run failed");
    }
  };
  const double first_own = time_turn(own), first_layer = time_turn(layer);
  const double second_layer = time_turn(layer), second_own = time_turn(own);
  return {std::min(first_own, second_own), std::min(first_layer, second_layer)};
}

}  // namespace

int main(int count, char** words) try {
  for (const char* path : std::span(words + 1, count - 1)) {
    std::vector<double> own(kLoads), layer(kLoads);
    for (int load = 0; load < kLoads; ++load) std::tie(own[load], layer[load]) = time_both(path);
    std::printf("%9.2f us, and %9.2f us through Arm NN's API, or %.3f times: %s\n", median(own),
                median(layer), median(layer) / median(own), path);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
