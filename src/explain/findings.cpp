#include "explain/findings.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace explain {
namespace {

/// The name of the input that has such a value, if one does.
std::optional<std::string> input_with(bool Extremes::*flag, const std::vector<Port>& ports,
                                      std::span<const Input> inputs) {
  std::vector<std::string> unnamed;
  for (const Port& port : ports) {
    const auto binds = [&](const Input& input) {
      return !input.name.empty() && (input.name == port.name || input.name == port.alias);
    };
    if (std::ranges::none_of(inputs, binds)) unnamed.push_back(port.name);
  }
  size_t next = 0;
  for (const Input& input : inputs) {
    std::string name = input.name.empty() ? unnamed.at(next++) : std::string(input.name);
    if (extremes_of(input.tensor).*flag) return name;
  }
  return std::nullopt;
}

/// ports.size() if there is none of that name.
size_t port_named(const std::string& name, const std::vector<Port>& ports) {
  auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end()) found = std::ranges::find(ports, name, &Port::alias);
  return name.empty() ? ports.size() : found - ports.begin();
}

/// The port of each. They go in order only if none has a port's name, since a mixture could leave
/// an output unchecked.
std::vector<size_t> ports_for(const Tensors& expected, const std::vector<Port>& ports) {
  std::vector<size_t> places;
  for (const NamedTensor& named : expected) places.push_back(port_named(named.name, ports));
  if (places == std::vector<size_t>(ports.size(), ports.size())) {
    std::iota(places.begin(), places.end(), 0);
  }
  const auto stray = std::ranges::find(places, ports.size());
  if (stray == places.end()) return places;
  std::string names;
  for (const Port& port : ports) names += text("{}\"{}\"", names.empty() ? "" : ", ", port.name);
  fail(ErrorKind::InvalidInput, "the expected tensor \"{}\" isn't one of the model's outputs: {}",
       expected.begin()[stray - places.begin()].name, names);
}

}  // namespace

std::string describe(const Difference& difference) {
  if (std::isinf(difference.relative)) return "a different size, NaN or infinity";
  return text("a relative error of {:.2g} (up to {:.3g} in an element)", difference.relative,
              difference.largest);
}

std::string describe(const RecordedWorkload& step) {
  return text("workload {}, \"{}\" ({}, {})", step.id, step.name, step.backend, step.kernel);
}

void find_non_finite(const Recording& recording, const std::vector<Maker>& makers,
                     const std::vector<Port>& ports, std::span<const Input> inputs,
                     Comparison& comparison) {
  const auto find = [&](FindingKind kind, bool Extremes::*flag, std::string_view what) {
    if (const std::optional<std::string> input = input_with(flag, ports, inputs)) {
      comparison.findings.push_back(
          {kind, false, -1, *input, text("The first {} is in input \"{}\".", what, *input)});
      return;
    }
    const auto first = std::ranges::find_if(
        recording.samples, [&](const Sample& sample) { return sample.extremes.*flag; });
    if (first == recording.samples.end()) return;
    if (first->step < 0) {
      const std::string& name = comparison.outputs[first->tag].name;
      comparison.findings.push_back(
          {kind, false, -1, name, text("The first {} is in output \"{}\".", what, name)});
      return;
    }
    const RecordedWorkload& step = recording.steps[first->step];
    // A workload that is right can still make one, from the error that was carried in.
    const WorkloadComparison& workload = comparison.workloads[first->step];
    const bool departs =
        workload.departs || (workload.total && std::isinf(workload.total->relative));
    const auto maker = std::ranges::find_if(makers, [&](const Maker& each) {
      return each.extremes.*flag && std::ranges::count(step.nodes, each.node) > 0;
    });
    const bool has_node = maker != makers.end() && !workload.departs;
    comparison.findings.push_back(
        {kind, departs, step.id, step.name,
         text("The first {} comes from {}{}.{}", what, has_node ? maker->description + ", in " : "",
              describe(step),
              departs ? "" : " The trusted run has it too, so the model or its input makes it.")});
  };
  find(FindingKind::NotANumber, &Extremes::has_nan, "NaN");
  find(FindingKind::Infinity, &Extremes::has_infinity, "infinity");
}

void check_expected(const Recording& recording, const std::vector<Port>& ports,
                    const Tensors& expected, double tolerance, Comparison& comparison) {
  const bool is_quantized = std::ranges::any_of(
      recording.samples, [](const Sample& sample) { return !sample.quantization.empty(); });
  const std::vector<size_t> places = ports_for(expected, ports);
  size_t next = 0;
  for (const NamedTensor& named : expected) {
    const size_t port = places[next++];
    const Tensor& found = recording.outputs[port];
    const Quantization& steps = recording.samples[recording.first_output + port].quantization;
    const Difference difference = difference_of(
        found, steps, named.tensor, is_float(named.tensor.type()) ? Quantization{} : steps);
    comparison.outputs[port].expected = difference;

    // Engines round quantised values in different ways, so they may be a step apart.
    const double step = steps.empty() ? 0 : std::ranges::max(steps.scales);
    const bool is_real = is_float(found.type()) || !steps.empty();
    if (difference.largest <= 1.5 * step || (is_real && difference.relative <= tolerance)) continue;
    std::string message = text("Output \"{}\" isn't as expected: ", ports[port].name);
    if (found.shape().element_count() != named.tensor.shape().element_count()) {
      message += text("its shape is {}, not {}.", to_string(found.shape()),
                      to_string(named.tensor.shape()));
    } else {
      message += text("it has {}.", describe(difference));
      if (is_quantized) {
        message +=
            " Engines round in different ways, which adds up over a quantised model; a"
            " wider tolerance allows for that.";
      }
    }
    comparison.findings.push_back({FindingKind::Expected, true, -1, ports[port].name, message});
  }
}

}  // namespace explain

std::string_view to_string(FindingKind kind) {
  switch (kind) {
    case FindingKind::Workload: return "workload";
    case FindingKind::Optimization: return "optimization";
    case FindingKind::Output: return "output";
    case FindingKind::Expected: return "expected";
    case FindingKind::NotANumber: return "nan";
    case FindingKind::Infinity: return "infinity";
    case FindingKind::HalfOverflow: return "half_overflow";
  }
  return "unknown";
}

}  // namespace dunnock
