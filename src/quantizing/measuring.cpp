#include "quantizing/measuring.hpp"

#include <algorithm>
#include <cmath>

#include "core/elements.hpp"
#include "core/errors.hpp"
#include "core/types.hpp"
#include "quantizing/rewriting.hpp"

namespace dunnock::quantizing {
namespace {

/// Squared lengths, or counts of elements.
struct Sums {
  double difference = 0;
  double right = 0;

  /// NaN and infinities count only if the two differ.
  void add(double found_value, double right_value) {
    if (std::isfinite(found_value) && std::isfinite(right_value)) {
      difference += (found_value - right_value) * (found_value - right_value);
      right += right_value * right_value;
    } else if (found_value != right_value &&
               !(std::isnan(found_value) && std::isnan(right_value))) {
      difference = std::numeric_limits<double>::infinity();
    }
  }
  [[nodiscard]] double share() const { return difference == 0 ? 0 : difference / right; }
};

bool holds_reals(const TensorInfo& info) { return is_float(info.type) || is_quantized(info); }

void add_tensors(const Tensor& found, const Tensor& right, const TensorInfo& info, Sums& sums) {
  const Tensor wanted = dequantize(right, info.quantization);
  // A result of another shape is wholly wrong.
  const bool has_shape = found.shape() == right.shape();
  if (holds_reals(info)) {
    const Tensor given =
        has_shape ? dequantize(found, info.quantization) : Tensor(DataType::Float32, right.shape());
    const float* value = given.values<float>().data();
    for (const float each : wanted.values<float>()) sums.add(*value++, each);
    return;
  }
  const std::vector<int64_t> given = read_integers(found);
  for (size_t index = 0; const int64_t each : read_integers(right)) {
    sums.difference += has_shape && given[index++] == each ? 0 : 1;
    ++sums.right;
  }
}

/// Takes the mean from a row of logits, as that changes no probability. Gives the logarithm of the
/// sum of their powers.
double center(std::span<float> logits) {
  double sum = 0;
  double count = 0;
  for (const float logit : logits) {
    sum += std::isfinite(logit) ? logit : 0;
    count += std::isfinite(logit) ? 1 : 0;
  }
  for (float& logit : logits) logit -= static_cast<float>(sum / count);
  const float largest = std::ranges::max(logits);
  double powers = 0;
  for (const float logit : logits) powers += std::exp(logit - largest);
  return largest + std::log(powers);
}

/// Each row adds its divergence to the difference, and counts as 1.
void add_logits(const Tensor& found, const Tensor& right, Sums& sums, Sums& divergence) {
  const auto size = static_cast<size_t>(right.shape()[-1]);
  for (size_t first = 0; first < right.values<float>().size(); first += size) {
    const std::span<float> given = found.mutable_values<float>().subspan(first, size);
    const std::span<float> wanted = right.mutable_values<float>().subspan(first, size);
    const double given_total = center(given);
    const double wanted_total = center(wanted);
    for (size_t i = 0; i < size; ++i) {
      sums.add(given[i], wanted[i]);
      const double logarithm = wanted[i] - wanted_total;
      const float probability = std::exp(static_cast<float>(logarithm));
      if (probability > 0)
        divergence.difference += probability * (logarithm - given[i] + given_total);
    }
    ++divergence.right;
  }
}

bool picks(const ir::Node& node) {
  return ops::is_sized_by_data(node.op) || node.as<op::TopK>() != nullptr ||
         node.as<op::ArgReduce>() != nullptr || node.as<op::DetectionPostProcess>() != nullptr;
}

}  // namespace

std::vector<OutputError> add_judged_outputs(ir::Module& module, bool is_language_model) {
  if (is_language_model) return {{"logits"}};
  enum class Origin { Plain, Scored, Picked };
  ir::Graph& graph = module.graph;
  const ir::Links links(graph);
  std::vector<Origin> origins(graph.values.size(), Origin::Plain);
  const auto origin_of = [&](Value value) {
    return value == Value::None ? Origin::Plain : origins[ir::index_of(value)];
  };
  // The last floats that each value follows from, before anything was picked.
  std::vector<Value> floats(graph.values.size(), Value::None);
  for (const ir::Node& node : graph.nodes) {
    Origin origin =
        ops::is_product(node.op) || !node.bodies.empty() ? Origin::Scored : Origin::Plain;
    Value last = Value::None;
    for (const Value input : node.inputs) {
      origin = std::max(origin, origin_of(input));
      if (origin_of(input) == Origin::Scored) last = floats[ir::index_of(input)];
    }
    if (node.as<op::ShapeOf>() != nullptr && origin == Origin::Scored) origin = Origin::Plain;
    if (picks(node) && origin == Origin::Scored) origin = Origin::Picked;
    for (const Value output : node.outputs) {
      origins[ir::index_of(output)] = origin;
      floats[ir::index_of(output)] = is_float(graph[output].info.type) ? output : last;
    }
    for (const Value input : node.inputs) {
      if (origin != Origin::Picked || origin_of(input) != Origin::Scored) continue;
      const Value scores = floats[ir::index_of(input)];
      if (scores == Value::None || std::ranges::count(graph.outputs, scores) > 0) continue;
      graph.outputs.push_back(scores);
      const ir::Node& maker = graph.nodes[links.producer(scores)];
      module.outputs.push_back({text("the result of {}", ir::describe(maker)), graph[scores].info});
    }
  }
  std::vector<OutputError> outputs;
  for (size_t index = 0; index < graph.outputs.size(); ++index) {
    outputs.push_back(
        {module.outputs[index].name, 0, origin_of(graph.outputs[index]) != Origin::Picked});
  }
  return outputs;
}

const OutputError& Measurement::worst() const {
  return *std::ranges::max_element(
      outputs, {}, [](const OutputError& output) { return output.is_judged ? output.error : -1; });
}

Measurement Meter::measure(const Model& found, const Samples& samples, std::string_view stage) {
  Runner runner(job_, found);
  std::vector<Sums> sums(outputs_.size());
  Sums divergence;
  for_each_run(job_, stage, samples, [&](std::span<const Input> inputs, bool is_first) {
    const std::vector<Tensor> wanted = right_.run(inputs, is_first);
    const std::vector<Tensor> given = runner.run(inputs, is_first);
    if (job_.is_language_model) {
      return add_logits(dequantize(given[0]), dequantize(wanted[0]), sums[0], divergence);
    }
    for (size_t index = 0; index < sums.size(); ++index) {
      add_tensors(given[index], wanted[index], found.outputs()[index].info, sums[index]);
    }
  });
  if (std::ranges::all_of(sums, [](const Sums& own) { return own.right == 0; })) {
    fail(ErrorKind::InvalidInput,
         "the float model gives only NaN, infinities or zeros for the test samples, so the result "
         "can't be measured; see how they are scaled");
  }
  Measurement result{outputs_};
  if (job_.is_language_model) result.divergence = divergence.share();
  for (size_t index = 0; index < sums.size(); ++index) {
    const bool counts = !job_.is_language_model && !holds_reals(found.outputs()[index].info);
    result.outputs[index].error = counts ? sums[index].share() : std::sqrt(sums[index].share());
  }
  return result;
}

void Meter::time(const Model& found, const Samples& samples, QuantizeReport& report) {
  constexpr int kMostTurns = 50;
  constexpr double kMostMilliseconds = 1000;
  Runner runner(job_, found);
  report.ms_before = report.ms_after = std::numeric_limits<double>::infinity();
  for_each_run(job_, {}, {1, samples.read}, [&](std::span<const Input> inputs, bool is_first) {
    if (!is_first) return;
    right_.run(inputs, true, false);
    runner.run(inputs, true, false);
    double spent = 0;
    for (int turn = 0; turn < kMostTurns && spent < kMostMilliseconds; ++turn) {
      const double before = right_.milliseconds_after(inputs);
      const double after = runner.milliseconds_after(inputs);
      report.ms_before = std::min(report.ms_before, before);
      report.ms_after = std::min(report.ms_after, after);
      spent += before + after;
    }
  });
}

std::vector<double> layer_errors(const Job& job, const std::vector<Layer>& layers,
                                 const Encodings& encodings, const Samples& samples) {
  std::vector<Sums> sums(layers.size());
  Probes probes;
  const ir::Graph& graph = job.module.graph;
  const ir::Links links(graph);
  const auto probe_for = [&](size_t index) {
    // A static layer, which is never in a body, clips what makes no difference.
    const Interval live =
        layers[index].graph == 0
            ? live_interval(graph, links, graph.nodes[layers[index].node].outputs[0])
            : Interval();
    return probes.add([&own = sums[index], live](std::span<const TensorView> seen) {
      const float* found = seen[1].values<float>().data();
      for (const float right : seen[0].values<float>()) {
        own.add(std::clamp(*found++, live.low, live.high), std::clamp(right, live.low, live.high));
      }
    });
  };
  Runner runner(
      job, probes.load(shadowed_module(job.module, layers, encodings, probe_for), job.options));
  for_each_run(job, "Measuring layers", samples, [&](std::span<const Input> inputs, bool is_first) {
    runner.run(inputs, is_first, false);
    probes.require_finite();
  });
  std::vector<double> errors(sums.size());
  std::ranges::transform(sums, errors.begin(),
                         [](const Sums& own) { return std::sqrt(own.share()); });
  return errors;
}

}  // namespace dunnock::quantizing
