// Options, loading, and the functions on arrays.

#include "bindings.hpp"
#include "core/clipping.hpp"
#include "core/internals.hpp"
#include "formats/compiled/compiled.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"

namespace dunnock::python {
namespace {

void log_message(LogLevel level, std::string_view message) {
  with_lock([&] {
    const nb::object logger =
        call(nb::module_::import_("logging").attr("getLogger"), nb::str("dunnock"));
    call(logger.attr(level == LogLevel::Warning ? "warning" : "info"), to_python(message));
  });
}

void construct_context(Context* self, nb::handle settings) {
  ContextOptions options{.log = log_message};
  auto spin = static_cast<int>(options.spin.count());
  Fields(settings, "settings")("threads", options.threads)("cores", options.cores)("spin_us", spin);
  options.spin = std::chrono::microseconds(spin);
  new (self) Context(options);
}

/// A Network or a Model, from a path or from an array of a file's bytes.
template <typename Loaded>
Loaded load(nb::handle source, nb::handle settings) {
  const auto options = read_as<Options>(settings, "options");
  if (const std::optional<TensorView> view = find_view(source)) {
    return without_lock([&] { return Loaded::load(view->bytes(), options); });
  }
  const std::filesystem::path path = read_path(source);
  return without_lock([&] { return Loaded::load(path, options); });
}

size_t bytes_of_constants(const ir::Graph& graph) {
  size_t bytes = 0;
  for (const ir::ValueData& value : graph.values) {
    if (value.constant) bytes += value.constant->bytes().size();
  }
  for (const ir::Node& node : graph.nodes) {
    for (const ir::Graph& body : node.bodies) bytes += bytes_of_constants(body);
  }
  return bytes;
}

/// A Model, and either its Network or, if that has more than `most_bytes`, only its checksum.
nb::object load_with_network(nb::handle file, nb::handle settings, size_t most_bytes) {
  const std::filesystem::path path = read_path(file);
  const auto options = read_as<Options>(settings, "options");
  std::shared_ptr<const ir::Module> kept;
  uint64_t checksum = 0;
  Model model = without_lock([&] {
    return runtime::guarded([&] {
      runtime::warn_of_idle_options(options);
      runtime::Loader loader(options);
      ir::Module module = loader.import_model(path);
      if (bytes_of_constants(module.graph) <= most_bytes) {
        kept = std::make_shared<ir::Module>(module);
      } else {
        checksum = compiled::checksum_of(module);
      }
      return Internals::wrap<Model>(loader.compile(std::move(module)));
    });
  });
  return nb::make_tuple(std::move(model),
                        kept ? nb::cast(Internals::wrap<Network>(kept)) : nb::cast(checksum));
}

void bind_network(nb::module_& module) {
  nb::class_<Network>(module, "Network")
      .def_static("load", load<Network>)
      .def("inputs", [](const Network& self) { return to_python(self.inputs()); })
      .def("outputs", [](const Network& self) { return to_python(self.outputs()); })
      .def("metadata", [](const Network& self) { return to_python(self.metadata()); })
      .def("signatures", [](const Network& self) { return to_python(self.signatures()); })
      .def("save",
           [](const Network& self, nb::handle file, nb::handle settings) {
             const std::filesystem::path path = read_path(file);
             const auto options = read_as<Options>(settings, "options");
             without_lock([&] { self.save(path, options); });
           })
      .def("checksum",
           [](const Network& self) {
             return without_lock([&] { return compiled::checksum_of(Internals::module(self)); });
           })
      .def("to_bytes", [](const Network& self) {
        const std::vector<std::byte> bytes = without_lock([&] { return self.to_bytes(); });
        return to_python(std::span(bytes));
      });
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("load", load<Model>)
      .def_static("load_with_network", load_with_network)
      .def_static("prepare",
                  [](const Network& network, nb::handle settings) {
                    const auto options = read_as<Options>(settings, "options");
                    return without_lock([&] { return Model(network, options); });
                  })
      .def("inputs", [](const Model& self) { return to_python(self.inputs()); })
      .def("outputs", [](const Model& self) { return to_python(self.outputs()); })
      .def("metadata", [](const Model& self) { return to_python(self.metadata()); })
      .def("nodes", [](const Model& self) { return to_python(self.nodes()); });
}

nb::object list_backends(nb::handle plugin_folders) {
  const std::vector<std::string> folders = read_paths(plugin_folders);
  return tuple_of(without_lock([&] { return backends(folders); }), [](const BackendInfo& info) {
    return make("Backend", info.name, info.available, info.description);
  });
}

nb::object convert_values(nb::handle array, nb::handle encoding, bool to_real) {
  const auto view = read_as<TensorView>(array, "array");
  const auto info = read_as<TensorInfo>(encoding, "info");
  return to_python(without_lock([&] {
    return to_real ? dequantize(view, info.quantization)
                   : quantize(view, info.type, info.quantization);
  }));
}

int64_t count_beyond(nb::handle real, nb::handle stored, nb::handle encoding) {
  return count_clipped(read_as<TensorView>(real, "real"), read_as<TensorView>(stored, "stored"),
                       read_as<TensorInfo>(encoding, "info").quantization);
}

}  // namespace

void read(nb::handle source, const char* what, Options& value) {
  const Fields fields(source, what);
#define DUNNOCK_READ(name, ...) fields(#name, value.name);
  DUNNOCK_DETAIL_OPTIONS(DUNNOCK_READ, DUNNOCK_READ, DUNNOCK_READ)
#undef DUNNOCK_READ
  fields("backends", value.backends)("optimize", value.optimize);
  if (const nb::handle found = fields.find("context")) value.context = nb::cast<Context>(found);
  if (const nb::handle found = fields.find("cache_folder")) value.cache_folder = read_path(found);
  if (const nb::handle found = fields.find("plugin_folders")) {
    value.plugin_folders = read_paths(found);
  }
  if (const nb::handle found = fields.find("input_shapes")) {
    for (const nb::handle pair : read_items(found, "input_shapes")) {
      value.input_shapes.emplace_back(read_as<std::string>(pair[0], "input_shapes"),
                                      read_as<Shape>(pair[1], "input_shapes"));
    }
  }
  if (const nb::handle found = fields.find("limits")) {
    const Fields given(found, "limits");
    Limits& limits = value.limits;
    given("tensor_bytes", limits.tensor_bytes)("total_bytes", limits.total_bytes);
    given("nodes", limits.nodes)("nesting", limits.nesting)("loop_trips", limits.loop_trips);
    given("operations", limits.operations);
  }
  if (const nb::handle found = fields.find("tuning_progress")) {
    value.tuning_progress = [found](int done, int total) {
      with_lock([&] { call(found, to_python(done), to_python(total)); });
    };
  }
  if (const nb::handle found = fields.find("custom_operators")) {
    for (const nb::handle each : read_items(found, "custom_operators")) {
      value.custom_operators.push_back(read_custom_operator(each));
    }
  }
}

}  // namespace dunnock::python

// NOLINTNEXTLINE(performance-unnecessary-value-param)
NB_MODULE(_core, module) {
  using namespace dunnock;
  using namespace dunnock::python;

  // Daemon threads and forked children rightly hold models at exit.
  nb::set_leak_warnings(false);
  import_numpy();
  register_errors();
  nb::class_<Context>(module, "Context")
      .def("__init__", construct_context)
      .def("threads", &Context::threads);
  bind_network(module);
  bind_model(module);
  bind_session(module);
  bind_generator(module);
  bind_builder(module);
  bind_explain(module);
  bind_onnx(module);
  bind_tflite(module);
  bind_quantize(module);
  bind_vision(module);
  module.def("version", [] { return to_python(version()); });
  module.def("backends", list_backends);
  module.def("convert_values", convert_values);
  module.def("count_clipped", count_beyond);
}
