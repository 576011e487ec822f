// Inspections, profiles and comparisons.

#include "bindings.hpp"
#include "dunnock/report.hpp"

namespace dunnock::python {
namespace {

nb::object describe(const Timing& timing) {
  return make("Timing", timing.threads, timing.load_ms, timing.first_run_ms, timing.min_ms,
              timing.median_ms, timing.p99_ms, timing.runs, timing.peak_memory_bytes);
}

nb::object describe(const WorkloadProfile& each) {
  return make("WorkloadProfile", each.id, each.name, each.backend, each.kernel, each.nodes,
              each.operators, each.reason, each.inputs, each.outputs, each.calls, each.operations,
              each.bytes, each.median_ms, each.gflop_per_s, each.gb_per_s);
}

nb::object describe(const OperatorProfile& each) {
  return make("OperatorProfile", each.op, each.backend, each.workloads, each.operations, each.bytes,
              each.ms);
}

nb::object describe(const std::optional<Difference>& difference) {
  if (!difference) return nb::none();
  return make("Difference", difference->relative, difference->largest);
}

nb::object describe(const NearMiss& each) {
  return make("NearMiss", each.node, each.pattern, each.reason);
}

nb::object describe(const Finding& each) {
  return make("Finding", to_string(each.kind), each.is_difference,
              each.workload < 0 ? nb::object(nb::none()) : to_python(each.workload), each.name,
              each.message);
}

nb::object describe(const WorkloadComparison& each) {
  return make("WorkloadComparison", each.id, each.name, each.backend, each.kernel,
              describe(each.made), describe(each.carried), describe(each.total), each.departs);
}

nb::object describe(const OutputComparison& each) {
  return make("OutputComparison", each.name, describe(each.total), describe(each.expected));
}

template <typename T>
nb::object describe(const std::vector<T>& items) {
  return tuple_of(items, [](const T& item) { return describe(item); });
}

nb::object describe(Inspection inspection) {
  const nb::object held = nb::cast(std::move(inspection));
  const auto& found = nb::cast<const Inspection&>(held);
  return make("Inspection",
              tuple_of(found.nodes, [](const NodeInfo& node) { return to_python(node); }),
              found.runnable, found.weight_bytes, found.operations, found.working_bytes,
              found.exact, describe(found.near_misses), held);
}

/// Calls benchmark or profile.
template <typename Function>
auto measure(const Function& function, const Model& model, nb::handle arrays, nb::handle seconds) {
  const Tensors tensors = read_tensors(arrays);
  const TimingOptions options{read_as<double>(seconds, "seconds"), {.cancelled = SignalPoll()}};
  return without_lock([&] { return function(model, inputs_of(tensors), options); });
}

nb::object compare_network(const Network& network, nb::handle arrays, nb::handle load_settings,
                           nb::handle settings) {
  const Tensors tensors = read_tensors(arrays);
  const auto options = read_as<Options>(load_settings, "options");
  CompareOptions checks{.run = {.cancelled = SignalPoll()}};
  const Fields fields(settings, "settings");
  fields("against", checks.against)("tolerance", checks.tolerance);
  fields("keep_tensors", checks.keep_tensors);
  if (const nb::handle found = fields.find("expected")) checks.expected = read_tensors(found);
  const Comparison result =
      without_lock([&] { return compare(network, inputs_of(tensors), options, checks); });
  return make("Comparison", result.agrees, describe(result.findings), describe(result.workloads),
              describe(result.outputs), call(array_function("keyed"), to_python(result.tensors)),
              to_json(result));
}

}  // namespace

void bind_explain(nb::module_& module) {
  nb::class_<Inspection>(module, "Inspection")
      .def("to_json", [](const Inspection& self) { return to_python(to_json(self)); })
      .def("to_dot", [](const Inspection& self) { return to_python(to_dot(self)); })
      .def("to_html", [](const Inspection& self, nb::handle title) {
        return to_python(to_html(self, read_as<std::string>(title, "title")));
      });
  nb::class_<Profile>(module, "Profile")
      .def("timing", [](const Profile& self) { return describe(self.timing); })
      .def("workloads", [](const Profile& self) { return describe(self.workloads); })
      .def("operators", [](const Profile& self) { return describe(self.operators); })
      .def_ro("planning_ms", &Profile::planning_ms)
      .def_ro("first_planning_ms", &Profile::first_planning_ms)
      .def("measure_roofs",
           [](Profile& self, nb::handle settings) {
             const auto options = read_as<Options>(settings, "options");
             self.roofs = without_lock([&] { return measure_roofs(options); });
           })
      .def("to_json", [](const Profile& self) { return to_python(to_json(self)); })
      .def("to_trace", [](const Profile& self) { return to_python(to_trace(self)); })
      .def("to_html", [](const Profile& self, const Inspection& inspection, nb::handle title) {
        return to_python(to_html(inspection, self, read_as<std::string>(title, "title")));
      });
  nb::class_<Profiler>(module, "Profiler")
      .def(nb::init<const Model&>())
      .def("profile", &Profiler::profile);

  module.def("inspect_network", [](const Network& network, nb::handle settings) {
    const auto options = read_as<Options>(settings, "options");
    return describe(without_lock([&] { return inspect(network, options); }));
  });
  module.def("inspect_model", [](const Model& model) {
    return describe(without_lock([&] { return inspect(model); }));
  });
  module.def("benchmark", [](const Model& model, nb::handle arrays, nb::handle seconds) {
    return describe(measure(benchmark, model, arrays, seconds));
  });
  module.def("profile", [](const Model& model, nb::handle arrays, nb::handle seconds) {
    return measure(profile, model, arrays, seconds);
  });
  module.def("compare", compare_network);
}

}  // namespace dunnock::python
