#include "runtime/loader.hpp"

#include "core/errors.hpp"
#include "core/internals.hpp"
#include "core/memory_account.hpp"
#include "core/types.hpp"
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
  std::erase_if(model.backends, [&](const auto& held) { return held.get() == failure.backend; });
  if (model.backends.empty()) fail(ErrorKind::Backend, "{}", message);
  Internals::state(model.context).log(LogLevel::Warning, message);
  model.placements = place(model.module.graph, model.backends);
  require_support(model.module.graph, model.placements);
}

}  // namespace

Loader::Loader(const Options& options)
    : options_(options),
      account_(std::make_shared<MemoryAccount>(
          options.context ? Internals::state(*options.context).allocator : nullptr,
          options.limits.total_bytes)),
      scope_(account_.get()) {}

void Loader::end_phase(std::string name) {
  const auto now = std::chrono::steady_clock::now();
  phases_.push_back({std::move(name), phase_start_, now - phase_start_});
  phase_start_ = now;
}

ir::Module Loader::import_model(const std::filesystem::path& path) {
  const FileBytes file(path);
  end_phase("read");
  try {
    ir::Module module =
        formats::import_model(file, std::filesystem::absolute(path).parent_path(), options_);
    end_phase("import");
    return module;
  } catch (const Error& error) {
    rethrow_within(path.string(), error);
  }
}

ir::Module Loader::import_model(std::span<const std::byte> bytes) {
  const FileBytes file(bytes);
  end_phase("read");
  ir::Module module = formats::import_model(file, std::nullopt, options_);
  end_phase("import");
  return module;
}

std::shared_ptr<CompiledModel> Loader::optimize_and_place(ir::Module module) {
  std::shared_ptr<CompiledModel> model(new CompiledModel{
      options_.context ? *options_.context : Context({.threads = options_.threads}),
      options_.limits});
  model->backends = open_backends(options_, model->context);
  end_phase("open back ends");
  model->module = std::move(module);
  verify_variables(model->module.graph, model->module.variables);
  if (options_.optimize) passes::optimize(model->module, options_.limits);
  end_phase("optimise");
  model->placements = place(model->module.graph, model->backends);
  end_phase("place");
  return model;
}

std::shared_ptr<const CompiledModel> Loader::compile(ir::Module module) {
  std::shared_ptr<CompiledModel> model = optimize_and_place(std::move(module));
  require_support(model->module.graph, model->placements);
  Team team(Internals::state(model->context).pool);
  while (true) {
    try {
      model->program = prepare_program(model->module.graph, model->placements, team);
      break;
    } catch (const BackendFailure& failure) {
      drop_backend(*model, failure);
    }
  }
  end_phase("prepare");
  model->phases = std::move(phases_);
  return model;
}

}  // namespace dunnock::runtime
