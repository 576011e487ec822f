#include "dunnock/generator.hpp"

#include "bindings.hpp"
#include "core/errors.hpp"

namespace dunnock::python {
namespace {

GeneratorOptions read_generator_options(nb::handle source) {
  GeneratorOptions options;
  const Fields fields(source, "options");
  fields("chunk", options.chunk)("context_length", options.context_length);
  if (const nb::handle found = fields.find("encoder")) options.encoder = nb::cast<Model>(found);
  if (const nb::handle found = fields.find("first_decoder")) {
    options.first_decoder = nb::cast<Model>(found);
  }
  if (const nb::handle found = fields.find("names")) {
    for (const nb::handle pair : read_items(found, "names")) {
      options.names.emplace_back(read_as<std::string>(pair[0], "names"),
                                 read_as<std::string>(pair[1], "names"));
    }
  }
  return options;
}

/// A generator that refuses a second caller.
class GuardedGenerator {
 public:
  GuardedGenerator(const Model& decoder, nb::handle options)
      : generator_(decoder, read_generator_options(options)) {}

  void encode(nb::handle arrays, const std::stop_source& stop) {
    const Tensors tensors = read_tensors(arrays);
    std::vector<Input> inputs;
    for (const NamedTensor& named : tensors) inputs.emplace_back(named.name, named.tensor);
    work(stop, [&](const RunOptions& options) { generator_.encode(inputs, options); });
  }

  void start(nb::handle ids, nb::handle settings) {
    GenerationOptions options;
    const Fields fields(settings, "options");
    fields("max_new_tokens", options.max_new_tokens)("stop", options.stop)("seed", options.seed);
    fields("temperature", options.temperature)("top_k", options.top_k)("top_p", options.top_p);
    fields("suppress", options.suppress)("suppress_first", options.suppress_first);
    const auto conversation = read_as<std::vector<int64_t>>(ids, "ids");
    idle().start(conversation, options);
  }

  nb::object next(const std::stop_source& stop) {
    std::optional<int64_t> id;
    work(stop, [&](const RunOptions& options) { id = generator_.next(options); });
    return id ? to_python(*id) : nb::none();
  }

  nb::object logits() {
    const std::span<const float> values = idle().logits();
    return values.empty() ? nb::none()
                          : to_python(Tensor(TensorView({std::ssize(values)}, values)));
  }

  /// The interpreter's lock must be held for as long as this is used.
  Generator& idle() {
    if (busy_) {
      fail(ErrorKind::InvalidArgument,
           "the generator is in the middle of a run; give each thread one of its own");
    }
    return generator_;
  }

 private:
  template <typename Function>
  void work(const std::stop_source& stop, const Function& function) {
    idle();
    const RunOptions options{.stop = stop.get_token(), .cancelled = SignalPoll()};
    const struct Busy {
      bool& flag;
      ~Busy() { flag = false; }
    } busy{busy_ = true};
    without_lock([&] { function(options); });
  }

  Generator generator_;
  bool busy_ = false;
};

}  // namespace

void bind_generator(nb::module_& module) {
  nb::class_<GuardedGenerator>(module, "Generator")
      .def(nb::init<const Model&, nb::handle>())
      .def("encode", &GuardedGenerator::encode)
      .def("start", &GuardedGenerator::start)
      .def("next", &GuardedGenerator::next)
      .def("logits", &GuardedGenerator::logits)
      .def("cached", [](GuardedGenerator& self) { return self.idle().cached(); })
      .def("context_length", [](GuardedGenerator& self) { return self.idle().context_length(); })
      .def("reset", [](GuardedGenerator& self) { self.idle().reset(); });
}

}  // namespace dunnock::python
