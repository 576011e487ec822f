// like_cpu MODEL...: runs each with `opencl` first, and without it, on made-up inputs. Integers
// must have the same bits unless they come of floats. It lists the nodes that `opencl` leaves.

#include <algorithm>
#include <cmath>
#include <iostream>
#include <set>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "support/made_up.hpp"
#include "support/random.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

std::vector<Tensor> noisy_inputs(const std::vector<Port>& ports) {
  Random random(1);
  std::vector<Tensor> inputs = made_up_inputs(ports, 1);
  for (size_t index = 0; index < inputs.size(); ++index) {
    const TensorInfo& info = ports[index].info;
    if (info.type == DataType::Float32 || is_8_bit(info.type)) {
      inputs[index] = random.tensor(info.type, inputs[index].shape());
    }
  }
  return inputs;
}

/// The relative L2 error, or infinity if they aren't finite in the same places.
double error_between(const Tensor& found, const Tensor& expected) {
  if (found.shape() != expected.shape()) return INFINITY;
  const std::vector<double> values = read_reals(found);
  const std::vector<double> wanted = read_reals(expected);
  double error = 0;
  double size = 1e-12;
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i]) != std::isfinite(wanted[i])) return INFINITY;
    if (!std::isfinite(wanted[i])) continue;
    error += (values[i] - wanted[i]) * (values[i] - wanted[i]);
    size += wanted[i] * wanted[i];
  }
  return std::sqrt(error / size);
}

/// What is wrong, or nothing.
std::string check(const char* path) {
  const Options host{.backends = {"cpu", "ref"}, .threads = 1};
  const Network network = Network::load(path);
  const std::vector<Tensor> inputs = noisy_inputs(network.inputs());
  Tensors expected;
  if (const std::string error = error_of([&] { expected = run(network, inputs, host); });
      error != "no error") {
    std::cout << dunnock::text("{}: passed over, as cpu says: {}\n", path, error);
    return {};
  }
  std::string warning;
  Options options{.backends = {"opencl", "cpu", "ref"}};
  options.context = Context({.threads = 1, .log = [&](LogLevel level, std::string_view said) {
                               if (level == LogLevel::Warning && said.starts_with("opencl"))
                                 warning = said;
                             }});
  const Model model(network, options);
  Session session = model.session();
  const Tensors found = run(session, inputs);
  bool rounds_freely = false;
  bool quantizes = false;
  std::set<std::string> left;
  for (const NodeInfo& node : model.nodes()) {
    if (node.backend == "runtime") continue;
    if (node.backend != "opencl" && node.reason.find("too little") == std::string::npos)
      left.insert(node.op);
    const auto is_real = [](const Port& port) { return is_float(port.info.type); };
    rounds_freely |= node.backend == "opencl" && node.op != "Dequantize" &&
                     std::ranges::any_of(node.outputs, is_real);
    quantizes |= rounds_freely && std::ranges::any_of(node.inputs, [](const Port& port) {
                   return is_quantized(port.info);
                 });
  }
  for (const std::string& op : left) std::cout << dunnock::text("{}: leaves {}\n", path, op);
  for (size_t index = 0; index < found.size() && warning.empty(); ++index) {
    const double error = error_between(found[index], expected[index]);
    // A last bit of a float may move what is quantised from it by a step.
    if (rounds_freely ? error > (quantizes ? 5e-2 : 2e-4)
                      : !identical(found[index], expected[index])) {
      return text("output {} is off by {:.2g}", index, error);
    }
  }
  return warning;
}

}  // namespace
}  // namespace dunnock::testing

int main(int count, char** words) {
  dunnock::testing::keep_device_open();
  int failures = 0;
  for (const char* path : std::span(words + 1, count - 1)) {
    std::string fault;
    try {
      fault = dunnock::testing::check(path);
    } catch (const std::exception& error) {
      fault = error.what();
    }
    if (fault.empty()) continue;
    std::cout << dunnock::text("FAIL {}: {}\n", path, fault);
    ++failures;
  }
  std::cout << dunnock::text("{} passed, {} failed\n", count - 1 - failures, failures);
  return failures == 0 ? 0 : 1;
}
