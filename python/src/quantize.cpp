// The quantiser.

#include "dunnock/quantize.hpp"

#include "bindings.hpp"
#include "core/errors.hpp"

namespace dunnock::python {
namespace {

/// From a sequence, each of whose items lists the runs of one sample.
Samples read_samples(nb::handle source) {
  return {nb::len(source), [source](size_t index, const Samples::Run& run) {
            const std::vector<Tensors> runs = with_lock([&] {
              std::vector<Tensors> all;
              const nb::object listed = call(source.attr("__getitem__"), to_python(index));
              for (const nb::handle each : listed) all.push_back(read_tensors(each));
              return all;
            });
            try {
              for (const Tensors& tensors : runs) run(inputs_of(tensors));
            } catch (const Error& error) {
              rethrow_within(text("sample {}", index), error);
            }
          }};
}

nb::object describe_report(const QuantizeReport& report) {
  const auto output = [](const OutputError& each) {
    return make("OutputError", each.name, each.error, each.is_judged);
  };
  const auto layer = [](const LayerError& each) {
    return make("LayerError", each.name, each.form, each.error);
  };
  return make("QuantizeReport", report.calibration_samples, report.test_samples,
              to_string(report.source), tuple_of(report.outputs, output),
              tuple_of(report.layers, layer),
              report.divergence ? to_python(*report.divergence) : nb::object(nb::none()),
              report.bytes_before, report.bytes_after, report.ms_before, report.ms_after);
}

nb::object quantize_network(const Network& network, nb::handle given, nb::handle load_settings) {
  const auto options = read_as<Options>(load_settings, "options");
  const Fields fields(given, "settings");
  QuantizeOptions settings{read_samples(fields.find("calibration")),
                           read_samples(fields.find("tests"))};
  constexpr const char* kWeights[] = {"Int8", "Int4"};
  settings.weights =
      static_cast<WeightType>(read_choice(fields.find("weights"), "weights", kWeights));
  fields("max_error", settings.max_error);
  for (const nb::handle pair : read_items(fields.find("ties"), "ties")) {
    settings.ties.emplace_back(read_as<std::string>(pair[0], "ties"),
                               read_as<std::string>(pair[1], "ties"));
  }
  // Python looks for signals whenever it runs, so this is also where the work can be interrupted.
  settings.progress = [tell = fields.find("progress")](std::string_view stage, size_t done,
                                                       size_t total) {
    with_lock([&] { call(tell, to_python(stage), to_python(done), to_python(total)); });
  };
  const QuantizedNetwork result =
      without_lock([&] { return quantize(network, settings, options); });
  return nb::make_tuple(result, describe_report(result.report));
}

}  // namespace

void bind_quantize(nb::module_& module) {
  nb::class_<QuantizedNetwork>(module, "QuantizedNetwork")
      .def("network", [](const QuantizedNetwork& self) { return self.network; })
      .def("save", [](const QuantizedNetwork& self, nb::handle path) {
        const std::string file = read_path(path);
        without_lock([&] { self.save(file); });
      });
  module.def("sample_ports",
             [](const Network& network) { return to_python(sample_ports(network)); });
  module.def("quantize", quantize_network);
}

}  // namespace dunnock::python
