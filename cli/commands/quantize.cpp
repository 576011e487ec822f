#include "dunnock/quantize.hpp"

#include <algorithm>
#include <cmath>

#include "commands/commands.hpp"
#include "core/atomic_file.hpp"
#include "explain/json.hpp"
#include "inputs/sample_files.hpp"
#include "io/console.hpp"
#include "io/progress.hpp"
#include "results/results.hpp"

namespace dunnock::cli {
namespace {

/// A bar for each stage.
class StageBars {
 public:
  void operator()(std::string_view stage, std::size_t done, std::size_t total) {
    if (done == 0) bar_.emplace(total, fmt::format(" {}", stage));
    if (!bar_) return;
    bar_->hide();
    bar_->show(done);
  }

 private:
  std::optional<Progress> bar_;
};

QuantizeOptions settings_for(const Network& network, const CommandArguments& arguments) {
  QuantizeOptions settings{.weights = arguments.weights, .max_error = arguments.max_error};
  settings.progress = StageBars();
  for (const TieNames& tie : arguments.ties) settings.ties.emplace_back(tie.output, tie.input);
  CommandArguments all = arguments;
  if (arguments.calibrate) all.inputs.insert(all.inputs.begin(), *arguments.calibrate);
  if (all.inputs.empty()) {
    require_flags_apply(arguments, {});
    return settings;
  }
  const std::vector<Port> ports = sample_ports(network);
  const std::vector<InputSource> sources = parse_sources(ports, all);
  std::error_code ignored;
  if (arguments.calibrate && !std::filesystem::exists(sources[0].file, ignored)) {
    fail(ErrorKind::File, "--calibrate: there is no directory '{}'", sources[0].file);
  }
  (arguments.calibrate ? settings.calibration : settings.tests) =
      read_samples(network, ports, sources, arguments);
  return settings;
}

std::string tests_text(const QuantizeReport& report) {
  if (report.source == TestSource::Noise) return "noise; give real inputs with -i to see more";
  return fmt::format("{} {}sample{}{}", report.test_samples,
                     report.calibration_samples > 0 ? "held-out " : "",
                     report.test_samples == 1 ? "" : "s",
                     report.source == TestSource::Generated ? " that the model wrote" : "");
}

std::string report_text(const QuantizeReport& report) {
  constexpr std::size_t kWorstShown = 5;
  std::vector<ConsoleRow> outputs;
  for (const OutputError& output : report.outputs) {
    outputs.push_back({shortened(output.name), fmt::format("{:.4f}", output.error),
                       output.is_judged ? "" : "picked by scores, which are judged instead"});
  }
  if (report.divergence) {
    outputs.push_back({"next-token divergence", fmt::format("{:.4f}", *report.divergence), "nats"});
  }
  std::vector<ConsoleRow> worst;
  std::vector<ConsoleRow> floats;
  for (const LayerError& layer : report.layers) {
    if (layer.form == "float") {
      floats.push_back({shortened(layer.name)});
    } else if (worst.size() < kWorstShown) {
      worst.push_back({shortened(layer.name), fmt::format("{:.4f}", layer.error), layer.form});
    }
  }
  const auto change = [](const char* what, double before, double after, const char* unit) {
    return ConsoleRow{what, fmt::format("{:.4g} {}", before, unit),
                      fmt::format("{:.4g} {}", after, unit), fmt::format("{:.2f}", before / after)};
  };
  const auto megabytes = [](std::int64_t bytes) { return static_cast<double>(bytes) / 1e6; };
  std::string text = fmt::format("Quantised {} of {} layers", report.layers.size() - floats.size(),
                                 report.layers.size());
  if (report.calibration_samples > 0) {
    text += fmt::format(", calibrated on {} samples", report.calibration_samples);
  }
  text += fmt::format("\nRelative error of each output, on {}\n{}", tests_text(report),
                      table("<><", outputs, "  "));
  text += "Worst layers, by their own error\n" + table("<><", worst, "  ");
  if (!floats.empty()) text += "Left in float\n" + table("<", floats, "  ");
  return text + table("<>>>", {{"", "Before", "After", "Ratio"},
                               change("Size", megabytes(report.bytes_before),
                                      megabytes(report.bytes_after), "MB"),
                               change(report.divergence ? "Time for a token" : "Time",
                                      report.ms_before, report.ms_after, "ms")});
}

std::string report_json(const QuantizeReport& report) {
  std::vector<std::string> outputs(report.outputs.size());
  std::ranges::transform(report.outputs, outputs.begin(), [](const OutputError& output) {
    return fmt::format(R"({{"name": {}, "error": {}, "is_judged": {}}})",
                       explain::quoted(output.name), json_number(output.error), output.is_judged);
  });
  std::vector<std::string> layers(report.layers.size());
  std::ranges::transform(report.layers, layers.begin(), [](const LayerError& layer) {
    return fmt::format(R"({{"name": {}, "form": "{}", "error": {}}})", explain::quoted(layer.name),
                       layer.form, json_number(layer.error));
  });
  return fmt::format(
      R"({{"calibration_samples": {}, "test_samples": {}, "source": "{}", "outputs": [{}], )"
      R"("layers": [{}], "divergence": {}, "bytes_before": {}, "bytes_after": {}, )"
      R"("ms_before": {}, "ms_after": {}}})"
      "\n",
      report.calibration_samples, report.test_samples, to_string(report.source),
      join(outputs, ", "), join(layers, ", "), json_number(report.divergence.value_or(NAN)),
      report.bytes_before, report.bytes_after, report.ms_before, report.ms_after);
}

}  // namespace

void quantize_command(const CommandArguments& arguments) {
  constexpr std::size_t kFewSamples = 16;
  std::error_code ignored;
  if (std::filesystem::equivalent(arguments.model, arguments.compiled, ignored)) {
    fail(ErrorKind::InvalidArgument,
         "--output would write over the float model, which can't be had back; give another path");
  }
  const Options options = load_options(arguments);
  const Network network = Network::load(arguments.model, options);
  const QuantizeOptions settings = settings_for(network, arguments);
  if (settings.calibration.count > 1 && settings.calibration.count < kFewSamples) {
    note(fmt::format("Warning: {} samples are few; 32 to 200 serve well",
                     settings.calibration.count));
  }
  // It is opened first, so that a wrong path doesn't show only after all the work.
  AtomicFile file(arguments.compiled);
  const QuantizedNetwork result = quantize(network, settings, options);
  file.write(result.network.to_bytes());
  file.commit();
  if (!arguments.calibrate && result.report.ms_after > result.report.ms_before) {
    note("Warning: it is smaller, but no faster; convolutions gain speed only with --calibrate");
  }
  const auto is_far = [](const OutputError& each) { return each.is_judged && each.error > 0.15; };
  const auto far = std::ranges::find_if(result.report.outputs, is_far);
  // A language model's logits are further off than its choices are.
  if (far != result.report.outputs.end() && !arguments.max_error && !result.report.divergence) {
    note(
        fmt::format("Warning: '{}' is off by {:.0f}%; with samples, --max-error 0.05 would leave "
                    "the layers that cause it in float",
                    far->name, 100 * far->error));
  }
  print(arguments.json ? report_json(result.report) : report_text(result.report));
}

}  // namespace dunnock::cli
