// Times one feature through one native interface, on one thread, and prints the least microseconds
// that a call took. It prints nothing if the interface lacks the feature. bench/interfaces.py
// drives it, and says what each feature is.
//
//   bench_calls INTERFACE FEATURE MODEL.tflite SECONDS SAVED.dnk WIDTH HEIGHT

#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <sstream>

#include "dunnock/dunnock.h"
#include "dunnock/dunnock.hpp"
#include "dunnock/frame.hpp"
#include "dunnock/profile.hpp"
#include "dunnock/report.hpp"

namespace {

using dunnock::Tensor;
using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;
using Calls = std::map<std::string, std::function<void()>>;

/// More than a session keeps plans for.
constexpr int kBatches = 12;

const dunnock::Options kOneThread{.threads = 1};

/// What is timed, and tensors for a model of one input.
struct Subject {
  explicit Subject(char** words)
      : feature(words[2]),
        path(words[3]),
        seconds(std::stod(words[4])),
        saved(words[5]),
        width(std::stoi(words[6])),
        height(std::stoi(words[7])),
        pixels(width * height * 3 / 2, 128) {
    const auto model = dunnock::Model::load(path, kOneThread);
    const dunnock::TensorInfo& info = model.inputs().at(0).info;
    dunnock::Shape shape = info.shape;
    for (shape[0] = 1; shape[0] <= kBatches; ++shape[0]) batches.emplace_back(info.type, shape);
    outputs = model.session().run({input()});
  }

  [[nodiscard]] const Tensor& input() const { return batches.front(); }

  /// Calls go in groups that are long enough to hide the clock's own time.
  void time(const Calls& calls) const {
    const auto found = calls.find(feature);
    if (found == calls.end()) return;
    const auto mean_of = [&](int count) {
      const Clock::time_point start = Clock::now();
      for (int call = 0; call < count; ++call) found->second();
      return Microseconds(Clock::now() - start).count() / count;
    };
    mean_of(1);
    double least = mean_of(1);
    const int count = 1 + static_cast<int>(200 / least);
    const auto end = Clock::now() + std::chrono::duration<double>(seconds);
    while (Clock::now() < end) least = std::min(least, mean_of(count));
    std::printf("%f\n", least);
  }

  std::string feature;
  const char* path;
  double seconds;
  const char* saved;
  int width;
  int height;
  std::vector<std::uint8_t> pixels;
  std::vector<Tensor> batches;
  dunnock::Tensors outputs;
};

void time_cpp(const Subject& subject) {
  const auto load = [&] { return dunnock::Model::load(subject.path, kOneThread); };
  const dunnock::Model model = load();
  dunnock::Session session = model.session();
  const std::vector<dunnock::Input> inputs{subject.input()};
  std::vector<dunnock::Output> outputs;
  for (const dunnock::NamedTensor& output : subject.outputs) outputs.emplace_back(output.tensor);
  const dunnock::Frame frame{dunnock::PixelFormat::Nv12, subject.width, subject.height,
                             subject.pixels};
  const dunnock::FrameOptions scaling{.pixels = dunnock::Pixels::ZeroToOne};
  subject.time({
      {"load", [&] { load().session().run(inputs); }},
      {"run", [&] { session.run_into(inputs, outputs); }},
      {"new outputs", [&] { session.run(inputs); }},
      {"new shapes",
       [&] {
         for (const Tensor& batch : subject.batches) session.run({batch});
       }},
      {"frame", [&] { session.run({frame_input(frame, model.inputs()[0], scaling).tensor}); }},
      {"compile",
       [&] { dunnock::Network::load(subject.path, kOneThread).save(subject.saved, kOneThread); }},
      {"profile", [&] { to_json(dunnock::profile(load(), inputs, {.seconds = 0})); }},
  });
}

void check(dunnock_status status) {
  if (status != DUNNOCK_OK) throw std::runtime_error(dunnock_last_error());
}

/// The handle that `create` gives through its last argument.
template <typename Handle, typename Create, typename... Arguments>
auto made(void (*destroy)(Handle*), Create create, Arguments... arguments) {
  Handle* handle = nullptr;
  check(create(arguments..., &handle));
  return std::unique_ptr<Handle, void (*)(Handle*)>(handle, destroy);
}

dunnock_tensor for_c(const Tensor& tensor) {
  return {.name = nullptr,
          .type = static_cast<dunnock_type>(tensor.type()),
          .rank = tensor.shape().rank(),
          .shape = tensor.shape().begin(),
          .data = tensor.mutable_bytes().data(),
          .bytes = tensor.bytes().size()};
}

void time_c(const Subject& subject) {
  const auto options = made(dunnock_options_destroy, dunnock_options_create);
  check(dunnock_options_set_threads(options.get(), 1));
  const auto load = [&] {
    return made(dunnock_model_destroy, dunnock_model_load, subject.path, options.get());
  };
  const auto open = [](const dunnock_model* model) {
    return made(dunnock_session_destroy, dunnock_session_create, model);
  };
  const auto run = [](dunnock_session* session, const dunnock_tensor& input) {
    made(dunnock_tensors_destroy, dunnock_session_run, session, &input, 1, nullptr);
  };
  const auto model = load();
  const auto session = open(model.get());
  const dunnock_tensor input = for_c(subject.input());
  std::vector<dunnock_tensor> outputs;
  for (const dunnock::NamedTensor& output : subject.outputs) {
    outputs.push_back(for_c(output.tensor));
  }
  dunnock_frame frame{};
  frame.struct_size = sizeof frame;
  frame.pixels = subject.pixels.data();
  frame.pixel_bytes = subject.pixels.size();
  frame.format = DUNNOCK_PIXELS_NV12;
  frame.width = subject.width;
  frame.height = subject.height;
  const auto scaling = made(dunnock_frame_options_destroy, dunnock_frame_options_create);
  check(dunnock_frame_options_set_pixels(scaling.get(), DUNNOCK_LEVELS_ZERO_TO_ONE));
  subject.time({
      {"load", [&] { run(open(load().get()).get(), input); }},
      {"run",
       [&] {
         check(dunnock_session_run_into(session.get(), &input, 1, nullptr, outputs.data(),
                                        outputs.size()));
       }},
      {"new outputs", [&] { run(session.get(), input); }},
      {"new shapes",
       [&] {
         for (const Tensor& batch : subject.batches) run(session.get(), for_c(batch));
       }},
      {"frame",
       [&] {
         check(dunnock_frame_input_into(&frame, model.get(), 0, scaling.get(), &input, nullptr));
         run(session.get(), input);
       }},
      {"compile", [&] { check(dunnock_compile(subject.path, options.get(), subject.saved)); }},
  });
}

/// A network that is loaded into a runtime of its own, with its tensors bound.
class ArmnnNetwork {
 public:
  ArmnnNetwork(const Subject& subject, bool is_profiled) {
    const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
    const armnn::INetworkPtr network = parser->CreateNetworkFromBinaryFile(subject.path);
    auto [input_id, input_info] =
        parser->GetNetworkInputBindingInfo(0, parser->GetSubgraphInputTensorNames(0).at(0));
    input_info.SetConstant(true);
    inputs_ = {{input_id, armnn::ConstTensor(input_info, subject.input().bytes().data())}};
    for (const std::string& name : parser->GetSubgraphOutputTensorNames(0)) {
      const auto [id, info] = parser->GetNetworkOutputBindingInfo(0, name);
      void* data = subject.outputs[outputs_.size()].mutable_bytes().data();
      outputs_.emplace_back(id, armnn::Tensor(info, data));
    }
    armnn::OptimizerOptionsOpaque options;
    options.AddModelOption(armnn::BackendOptions("CpuAcc", {{"NumberOfThreads", 1U}}));
    options.SetProfilingEnabled(is_profiled);
    require(runtime_->LoadNetwork(id_, armnn::Optimize(*network, {armnn::Compute::CpuAcc},
                                                       runtime_->GetDeviceSpec(), options)));
    runtime_->GetProfiler(id_)->EnableProfiling(is_profiled);
  }

  void run() { require(runtime_->EnqueueWorkload(id_, inputs_, outputs_)); }

  /// With as many runs as dunnock::profile makes.
  void profile() {
    for (int count = 0; count < 4; ++count) run();
    std::ostringstream report;
    runtime_->GetProfiler(id_)->Print(report);
  }

 private:
  static void require(armnn::Status status) {
    if (status != armnn::Status::Success) throw std::runtime_error("the Arm NN layer failed");
  }

  armnn::IRuntimePtr runtime_ = armnn::IRuntime::Create(armnn::IRuntime::CreationOptions());
  armnn::NetworkId id_ = 0;
  armnn::InputTensors inputs_;
  armnn::OutputTensors outputs_;
};

void time_armnn(const Subject& subject) {
  ArmnnNetwork network(subject, false);
  subject.time({
      {"load", [&] { ArmnnNetwork(subject, false).run(); }},
      {"run", [&] { network.run(); }},
      {"profile", [&] { ArmnnNetwork(subject, true).profile(); }},
  });
}

}  // namespace

int main(int count, char** words) {
  const std::map<std::string, void (*)(const Subject&)> interfaces{
      {"C++", time_cpp}, {"C", time_c}, {"Arm NN", time_armnn}};
  if (count != 8 || !interfaces.contains(words[1])) {
    std::fputs("usage: bench_calls INTERFACE FEATURE MODEL.tflite SECONDS SAVED.dnk WIDTH HEIGHT\n",
               stderr);
    return 2;
  }
  interfaces.at(words[1])(Subject(words));
}
