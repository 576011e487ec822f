#include "runtime/loader.hpp"

#include "backends/cpu/half_regions.hpp"
#include "backends/cpu/transpose.hpp"
#include "core/atomic_file.hpp"
#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/memory_account.hpp"
#include "core/types.hpp"
#include "formats/compiled/compiled.hpp"
#include "formats/import.hpp"
#include "passes/optimize.hpp"
#include "runtime/context.hpp"

namespace dunnock::runtime {
namespace {

/// Runs trust that a variable exists, and that all who use it agree on what it holds.
void verify_variables(const ir::Graph& graph, const std::vector<ir::Variable>& variables) {
  for (const ir::Node& node : graph.nodes) {
    for (const ir::Graph& body : node.bodies) verify_variables(body, variables);
    const auto* read = node.as<op::ReadVariable>();
    const auto* write = node.as<op::WriteVariable>();
    if (read == nullptr && write == nullptr) continue;
    const auto number = static_cast<size_t>(read != nullptr ? read->variable : write->variable);
    if (number >= variables.size()) invalid("{}: there is no such variable", ir::describe(node));
    const TensorInfo& used = graph[read != nullptr ? node.outputs[0] : node.inputs[0]].info;
    const TensorInfo& held = variables[number].info;
    if (used.type != held.type || !compatible(used.shape, held.shape) ||
        (read != nullptr && either(used.shape, held.shape) != used.shape)) {
      invalid("{}: the variable holds {}, not {}", ir::describe(node), to_string(held),
              to_string(used));
    }
  }
}

/// Places the nodes again without the back end that failed, and warns; or throws, if they can't be.
void drop_backend(CompiledModel& model, const BackendFailure& failure) {
  const std::string message = text("{} failed: {}", failure.backend->name(), failure.what());
  if (!retire_backend(model.backends, failure.backend, failure.what())) {
    fail(ErrorKind::Backend, "{}", message);
  }
  Internals::state(model.context).log(LogLevel::Warning, message);
  model.placements = place(model.module.graph, model.backends);
  require_support(model.module.graph, model.placements);
}

/// All that the optimised graph and the packed weights depend on, beside the network. Only cpu's
/// weights are kept, so the back ends after it don't matter.
std::string cache_key(const Backends& backends, const Options& options) {
  std::string packer = "no cpu";
  std::string earlier;
  for (const auto& backend : backends) {
    if (backend->name() == "cpu") {
      packer = text("{}cpu's {}{}", earlier, backend->description(), options.fp16 ? ", fp16" : "");
      break;
    }
    earlier += text("{} before ", backend->name());
    packer = earlier + "no cpu";
  }
  return text("{} ({}) with {}{}", version(), compiled::fingerprint(), packer,
              options.optimize ? "" : ", unoptimised");
}

/// Calls `function`, and puts the file's name before the message of an error.
template <typename Function>
auto within(const std::filesystem::path& path, const Function& function) {
  try {
    return function();
  } catch (const Error& error) {
    rethrow_within(path.string(), error);
  }
}

void warn_if_mapped(const Options& options) {
  if (!options.map_file) return;
  warn_of_idle_option(options, "map_file", "--map",
                      "only a .dnk file, given by its path, is mapped");
}

std::optional<compiled::File> open_compiled(const std::filesystem::path& path,
                                            const Options& options) {
  return within(path, [&] { return compiled::File::open(path, options.map_file); });
}

}  // namespace

Loader::Loader(const Options& options)
    : options_(options),
      account_(std::make_shared<MemoryAccount>(
          options.context ? Internals::state(*options.context).allocator : nullptr,
          options.limits.total_bytes)),
      scope_(account_.get()) {
  account_->open_heap();
}

Loader::~Loader() { account_->settle_heap(); }

void Loader::end_phase(std::string name) {
  const auto now = std::chrono::steady_clock::now();
  phases_.push_back({std::move(name), phase_start_, now - phase_start_});
  phase_start_ = now;
}

ir::Module Loader::import_model(const std::filesystem::path& path) {
  const auto file = open_compiled(path, options_);
  if (!file) return import_source(path);
  return within(path, [&] { return read_network(*file, options_.context); });
}

ir::Module Loader::import_model(std::span<const std::byte> bytes) {
  warn_if_mapped(options_);
  const auto file = compiled::File::open(bytes);
  return file ? read_network(*file, options_.context) : import_source(bytes);
}

ir::Module Loader::import_source(const std::filesystem::path& path) {
  warn_if_mapped(options_);
  const FileBytes file = formats::read_model(path);
  end_phase("read");
  ir::Module module = within(
      path, [&] { return formats::import_model(file, std::filesystem::absolute(path), options_); });
  end_phase("import");
  return module;
}

ir::Module Loader::import_source(std::span<const std::byte> bytes) {
  const FileBytes file = formats::read_model(bytes);
  end_phase("read");
  ir::Module module = formats::import_model(file, std::nullopt, options_);
  end_phase("import");
  return module;
}

ir::Module Loader::read_network(const compiled::File& file, const std::optional<Context>& context) {
  Team team = context ? Team(Internals::state(*context).pool) : Team();
  ir::Module module = compiled::read_network(file, options_, team);
  end_phase("read");
  return module;
}

std::shared_ptr<CompiledModel> Loader::open_model() {
  std::shared_ptr<CompiledModel> model(new CompiledModel{
      options_.context ? *options_.context : Context({.threads = options_.threads}),
      options_.limits});
  model->backends = open_backends(options_, model->context);
  end_phase("open back ends");
  return model;
}

void Loader::optimize_and_place(CompiledModel& model, ir::Module module) {
  model.module = std::move(module);
  verify_variables(model.module.graph, model.module.variables);
  const passes::Decomposes decomposes = [&](const ir::Graph& graph, const ir::Node& node) {
    return is_better_decomposed(graph, node, model.backends);
  };
  passes::decompose_composites(model.module.graph, options_.limits, decomposes);
  if (options_.optimize) {
    // The others would leave a PackedFullyConnected to cpu.
    const bool keeps_halves = model.backends.front()->name() == "cpu";
    passes::optimize(model.module, options_.limits, cpu::transpose_constant, keeps_halves,
                     decomposes);
    if (options_.fp16 && keeps_halves) cpu::narrow_regions(model.module.graph, cpu::default_isa());
  }
  end_phase("optimise");
  model.placements = place(model.module.graph, model.backends);
  end_phase("place");
}

void Loader::prepare(CompiledModel& model, WeightCache* cache) {
  require_support(model.module.graph, model.placements);
  Team team(Internals::state(model.context).pool);
  const auto has_memory = [](const auto& backend) { return backend->transfer_cost(0) > 0; };
  if (options_.backends.size() > 1 && std::ranges::any_of(model.backends, has_memory)) {
    model.fallback.reset(new Fallback{options_, model.module});
    model.fallback->options.context = model.context;
  }
  while (true) {
    try {
      model.program = prepare_program(model.module.graph, model.placements, team, cache);
      break;
    } catch (const BackendFailure& failure) {
      drop_backend(model, failure);
    }
  }
  if (!may_fail(model.program)) model.fallback.reset();
  end_phase("prepare");
  model.phases = phases_;
}

std::shared_ptr<CompiledModel> Loader::optimize_and_place(ir::Module module) {
  std::shared_ptr<CompiledModel> model = open_model();
  optimize_and_place(*model, std::move(module));
  return model;
}

std::shared_ptr<const CompiledModel> Loader::compile(ir::Module module) {
  std::shared_ptr<CompiledModel> model = optimize_and_place(std::move(module));
  prepare(*model, nullptr);
  return model;
}

std::shared_ptr<const CompiledModel> Loader::compile_optimized(ir::Module module) {
  std::shared_ptr<CompiledModel> model = open_model();
  model->module = std::move(module);
  model->placements = place(model->module.graph, model->backends);
  prepare(*model, nullptr);
  return model;
}

std::shared_ptr<const CompiledModel> Loader::load(const std::filesystem::path& path) {
  const auto file = open_compiled(path, options_);
  if (!file) return compile(import_source(path));
  return within(path, [&] { return load(*file, path.string()); });
}

std::shared_ptr<const CompiledModel> Loader::load(std::span<const std::byte> bytes) {
  warn_if_mapped(options_);
  const auto file = compiled::File::open(bytes);
  return file ? load(*file, "the compiled model") : compile(import_source(bytes));
}

void Loader::use_cache(CompiledModel& model, const compiled::File& file) {
  WeightCache weights;
  {
    Team team(Internals::state(model.context).pool);
    model.module =
        compiled::read_cache(file, cache_key(model.backends, options_), options_, team, weights);
  }
  verify_variables(model.module.graph, model.module.variables);
  end_phase("read cache");
  model.placements = place(model.module.graph, model.backends);
  end_phase("place");
  prepare(model, &weights);
  if (!weights.all_taken()) unsupported("it is for another placement of the nodes");
  if (model.fallback && !weights.is_empty()) unsupported("it lacks weights that a fallback needs");
}

std::shared_ptr<const CompiledModel> Loader::load(const compiled::File& file,
                                                  const std::string& name) {
  std::shared_ptr<CompiledModel> model = open_model();
  try {
    use_cache(*model, file);
    return model;
  } catch (const Error& error) {
    model->program = {};
    model->module = {};
    const bool is_damaged = error.kind() == ErrorKind::InvalidModel;
    Internals::state(model->context)
        .log(is_damaged ? LogLevel::Warning : LogLevel::Info,
             text("{} is loaded without its cache: {}", name, error.what()));
  }
  optimize_and_place(*model, read_network(file, model->context));
  prepare(*model, nullptr);
  return model;
}

void Loader::save(const ir::Module& module, const std::filesystem::path& path) {
  const std::shared_ptr<CompiledModel> model = optimize_and_place(module);
  WeightCache weights;
  prepare(*model, &weights);
  const std::string key = cache_key(model->backends, options_);
  const compiled::Cache cache{key, model->module, weights};
  compiled::write(module, &cache, [&](compiled::Pieces pieces) {
    AtomicFile file(path);
    for (const auto piece : pieces) file.write(piece);
    file.commit();
  });
}

std::shared_ptr<const CompiledModel> fall_back(const CompiledModel& model,
                                               const BackendFailure& failure) {
  const std::string message = text("{} failed: {}", failure.backend->name(), failure.what());
  if (!model.fallback) fail(ErrorKind::Backend, "{}", message);
  Fallback& fallback = *model.fallback;
  const std::scoped_lock lock(fallback.mutex);
  if (fallback.model) return fallback.model;
  // The back ends were opened in the order of their names.
  Options options = fallback.options;
  for (size_t index = options.backends.size(); index-- > 0;) {
    if (model.backends[index]->name() != failure.backend->name()) continue;
    options.backends.erase(options.backends.begin() + static_cast<int>(index));
  }
  try {
    fallback.model = Loader(options).compile_optimized(fallback.module);
  } catch (const Error& error) {
    fail(ErrorKind::Backend, "{}; and without it, {}", message, error.what());
  }
  fallback.module = {};
  Internals::state(model.context).log(LogLevel::Warning, message);
  return fallback.model;
}

}  // namespace dunnock::runtime
