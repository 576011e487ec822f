#include "dunnock/quantize.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "backends/cpu/transpose.hpp"
#include "core/atomic_file.hpp"
#include "core/internals.hpp"
#include "core/types.hpp"
#include "passes/optimize.hpp"
#include "quantizing/calibration.hpp"
#include "quantizing/measuring.hpp"
#include "quantizing/rewriting.hpp"
#include "quantizing/samples.hpp"
#include "runtime/guarded.hpp"

namespace dunnock {
namespace quantizing {
namespace {

/// An output with more error than this is mostly noise.
constexpr double kBroken = 0.5;

void validate(const QuantizeOptions& settings, bool is_language_model) {
  const auto wrong = [](std::string_view what) { fail(ErrorKind::InvalidArgument, "{}", what); };
  if (settings.max_error && !(*settings.max_error > 0)) wrong("the most error must be above 0");
  for (const Samples* samples : {&settings.calibration, &settings.tests}) {
    if (samples->count > 0 && !samples->read) wrong("samples need a function that reads them");
  }
  if (is_language_model && !settings.ties.empty()) wrong("a language model ties its own cache");
  if (settings.max_error && !is_language_model &&
      settings.calibration.count + settings.tests.count == 0) {
    wrong(
        "a bound on the error needs samples to calibrate or to test on, as noise would show "
        "little");
  }
}

std::string form_name(const Layer& layer) {
  if (layer.form == Form::Blocks) return text("int{} blocks", layer.bits);
  return layer.form == Form::Dynamic && !layer.is_table ? "dynamic int8" : "int8";
}

/// The indices, from that of the largest error.
std::vector<size_t> worst_first(const std::vector<double>& errors) {
  std::vector<size_t> order = ascending(errors);
  std::ranges::reverse(order);
  return order;
}

/// Some of the samples, from all through.
Samples few_of(const Samples& samples, size_t most) {
  const size_t count = std::min(most, samples.count);
  return part_of(samples, count,
                 [=, all = samples.count](size_t index) { return index * all / count; });
}

class Quantizer {
 public:
  Quantizer(const ir::Module& source, const QuantizeOptions& settings, const Options& options)
      : module_(source), job_{settings, options, module_, ids_input(source).has_value()} {
    validate(settings, job_.is_language_model);
    if (!options.context) job_.options.context = Context({.threads = options.threads});
    report_.bytes_before = constant_bytes(source.graph);
    passes::optimize(module_, options.limits, cpu::transpose_constant, false);
  }

  QuantizedNetwork run() && {
    const size_t own_outputs = module_.outputs.size();
    std::vector<OutputError> outputs = add_judged_outputs(module_, job_.is_language_model);
    const Model right = job_.load(module_);
    layers_ = find_layers(
        module_.graph,
        {job_.settings.weights, job_.settings.calibration.count > 0, job_.is_language_model});
    require_layers();
    encodings_.emplace(module_.graph, layers_);
    std::vector<bool> chosen(layers_.size(), true);
    choose_samples(right);
    calibrate(job_, samples_.calibration, layers_, *encodings_);

    const std::vector<double> errors =
        layer_errors(job_, layers_, *encodings_, few_of(samples_.tests, 4));
    Meter meter(job_, right, std::move(outputs));
    Model found = load(chosen);
    Measurement measured = meter.measure(found, samples_.tests, "Measuring");
    const double bound = std::min(kBroken, job_.settings.max_error.value_or(kBroken));
    if (!(measured.worst().error <= bound)) {
      if (!job_.settings.max_error) refuse(measured.worst(), layers_[worst_first(errors)[0]]);
      chosen = most_within(bound, meter);
      found = load(chosen);
      measured = meter.measure(found, samples_.tests);
    }
    meter.time(found, samples_.tests, report_);

    ir::Module result = quantized_module(module_, layers_, *encodings_, chosen);
    while (result.outputs.size() > own_outputs) result.outputs.pop_back();
    result.graph.outputs.resize(own_outputs);
    report_.bytes_after = constant_bytes(result.graph);
    report_.outputs = std::move(measured.outputs);
    report_.divergence = measured.divergence;
    for (const size_t index : worst_first(errors)) {
      report_.layers.push_back({layers_[index].name,
                                chosen[index] ? form_name(layers_[index]) : "float",
                                errors[index]});
    }
    return {Internals::wrap<Network>(std::make_shared<const ir::Module>(std::move(result))),
            std::move(report_)};
  }

 private:
  void require_layers() const {
    int64_t floats = 0;
    for (const Layer& layer : layers_) floats += std::ssize(layer.reader.weights.bytes());
    int64_t integers = 0;
    for (const ir::Graph* graph : graphs_of(job_.module.graph)) {
      for (const ir::Node& node : graph->nodes) {
        const Tensor* weights =
            ops::is_product(node.op) ? graph->constant(node.inputs[1]) : nullptr;
        if (weights != nullptr && is_8_bit(weights->type()))
          integers += std::ssize(weights->bytes());
      }
    }
    // A float takes four times the bytes, so this is a ninth of the weights.
    if (integers > 2 * floats) {
      unsupported("the model is quantised already; start from its float form");
    }
    if (layers_.empty()) {
      unsupported("the model has no layer of float weights that is worth quantising{}",
                  job_.settings.calibration.count > 0 ? "" : " without calibration");
    }
    if (job_.settings.weights == WeightType::Int4 &&
        std::ranges::count(layers_, 4, &Layer::bits) == 0) {
      unsupported(
          "4-bit weights are for fully connected layers of 32 inputs or more, and the model "
          "has none; use int8");
    }
  }

  void choose_samples(const Model& right) {
    const QuantizeOptions& settings = job_.settings;
    samples_ = {settings.calibration, settings.tests};
    const bool is_given = settings.calibration.count > 0;
    if (job_.is_language_model) {
      samples_ = {in_sequences(settings.calibration, right), in_sequences(settings.tests, right)};
      // With 8 bits, there is little for calibration to gain.
      const bool calibrates = !is_given && settings.weights == WeightType::Int4;
      if (calibrates || (!is_given && settings.tests.count == 0)) {
        // A first rounding writes several times as fast as the float model, and much the same.
        calibrate(job_, {}, layers_, *encodings_);
        const Model draft = load(std::vector<bool>(layers_.size(), true));
        (calibrates ? samples_.calibration : samples_.tests) =
            generated_by(job_, draft, calibrates ? 40 : 4);
        if (settings.tests.count == 0) report_.source = TestSource::Generated;
      }
    }
    if (samples_.tests.count == 0 && samples_.calibration.count > 0) {
      samples_ = hold_out(samples_.calibration);
    } else if (samples_.tests.count == 0) {
      samples_.tests = noise_for(module_.inputs);
      report_.source = TestSource::Noise;
    }
    report_.calibration_samples = samples_.calibration.count;
    report_.test_samples = samples_.tests.count;
  }

  [[nodiscard]] Model load(const std::vector<bool>& chosen) const {
    return job_.load(quantized_module(module_, layers_, *encodings_, chosen));
  }

  [[noreturn]] void refuse(const OutputError& output, const Layer& worst) const {
    const bool is_noise = report_.source == TestSource::Noise;
    unsupported(
        "the quantised model is broken: \"{}\" has an error of {:.3g}{}. The worst layer is "
        "\"{}\". {}",
        output.name, output.error, is_noise ? " on noise" : "", worst.name,
        is_noise ? "Real inputs may fare better, so give samples to calibrate or to test on. With "
                   "those, --max-error can leave the worst layers in float"
                 : "A bound such as --max-error 0.1 leaves the layers that cause it in float");
  }

  /// Finds the harm that each layer does alone, and leaves the worst in float until the bound is
  /// met. Then it takes back each of those that turns out not to be needed.
  std::vector<bool> most_within(double bound, Meter& meter) const {
    const size_t count = layers_.size();
    const Samples few =
        few_of(samples_.calibration.count > 0 ? samples_.calibration : samples_.tests, 3);
    std::vector<double> harms(count);
    for (size_t index = 0; index < count; ++index) {
      job_.tell("Trying each layer", index, count);
      std::vector<bool> alone(count);
      alone[index] = true;
      harms[index] = meter.measure(load(alone), few).worst().error;
    }
    job_.tell("Trying each layer", count, count);
    const std::vector<size_t> order = worst_first(harms);
    const auto without_worst = [&](size_t floats) {
      std::vector<bool> chosen(count, true);
      for (const size_t index : std::span(order).first(floats)) chosen[index] = false;
      return chosen;
    };
    const auto meets = [&](const std::vector<bool>& chosen) {
      return meter.measure(load(chosen), samples_.tests).worst().error <= bound;
    };
    size_t too_few = 0;
    size_t enough = count;
    const size_t steps = std::bit_width(count);
    for (size_t step = 0; enough - too_few > 1; ++step) {
      job_.tell("Searching", step, steps);
      const size_t middle = std::midpoint(too_few, enough);
      (meets(without_worst(middle)) ? enough : too_few) = middle;
    }
    job_.tell("Searching", steps, steps);
    std::vector<bool> chosen = without_worst(enough);
    // The last is known to be needed.
    for (size_t left = enough; left-- > 0;) {
      job_.tell("Taking layers back", enough - 1 - left, enough);
      if (left + 1 == enough) continue;
      chosen[order[left]] = true;
      chosen[order[left]] = meets(chosen);
    }
    job_.tell("Taking layers back", enough, enough);
    if (std::ranges::count(chosen, true) == 0) {
      unsupported(
          "no layer can be quantised within an error of {:.3g}; the least that one adds is {:.3g}",
          bound, harms[order.back()]);
    }
    return chosen;
  }

  ir::Module module_;
  Job job_;
  std::vector<Layer> layers_;
  std::optional<Encodings> encodings_;
  SplitSamples samples_;
  QuantizeReport report_;
};

}  // namespace
}  // namespace quantizing

std::string_view to_string(TestSource source) {
  return source == TestSource::Given   ? "given"
         : source == TestSource::Noise ? "noise"
                                       : "generated";
}

void QuantizedNetwork::save(const std::filesystem::path& path) const {
  runtime::guarded([&] {
    AtomicFile file(path);
    file.write(network.to_bytes());
    file.commit();
  });
}

std::vector<Port> sample_ports(const Network& network) {
  return runtime::guarded([&] {
    const std::optional<size_t> ids = quantizing::ids_input(Internals::module(network));
    return ids ? std::vector{network.inputs()[*ids]} : network.inputs();
  });
}

QuantizedNetwork quantize(const Network& network, const QuantizeOptions& settings,
                          const Options& options) {
  return runtime::guarded(
      [&] { return quantizing::Quantizer(Internals::module(network), settings, options).run(); });
}

}  // namespace dunnock
