#include "dunnock/model.hpp"

#include "core/internals.hpp"
#include "core/types.hpp"
#include "formats/import.hpp"
#include "passes/optimize.hpp"
#include "runtime/compiled_model.hpp"
#include "runtime/context.hpp"
#include "runtime/session_state.hpp"

namespace dunnock {
namespace {

using runtime::CompiledModel;
using runtime::guarded;

ir::Module import_file(const std::filesystem::path& path, const Options& options) {
  const FileBytes file(path);
  try {
    return formats::import_model(file, std::filesystem::absolute(path).parent_path(), options);
  } catch (const Error& error) {
    rethrow_within(path.string(), error);
  }
}

ir::Module import_bytes(std::span<const std::byte> bytes, const Options& options) {
  return formats::import_model(FileBytes(bytes), std::nullopt, options);
}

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

/// Everything short of preparing the workloads.
std::shared_ptr<CompiledModel> optimize_and_place(ir::Module module, const Options& options) {
  std::shared_ptr<CompiledModel> model(new CompiledModel{
      options.context ? *options.context : Context({.threads = options.threads}), options.limits});
  model->backends = runtime::open_backends(options, model->context);
  model->module = std::move(module);
  verify_variables(model->module.graph, model->module.variables);
  if (options.optimize) passes::optimize(model->module, options.limits);
  model->placements = runtime::place(model->module.graph, model->backends);
  return model;
}

/// Places the nodes again without the back end that failed, and warns; or throws, if they can't be.
void drop_backend(CompiledModel& model, const runtime::BackendFailure& failure) {
  const std::string message = text("{} failed: {}", failure.backend->name(), failure.what());
  std::erase_if(model.backends, [&](const auto& held) { return held.get() == failure.backend; });
  if (model.backends.empty()) fail(ErrorKind::Backend, "{}", message);
  Internals::state(model.context).log(LogLevel::Warning, message);
  model.placements = runtime::place(model.module.graph, model.backends);
  runtime::require_support(model.module.graph, model.placements);
}

std::shared_ptr<const CompiledModel> compile(ir::Module module, const Options& options) {
  std::shared_ptr<CompiledModel> model = optimize_and_place(std::move(module), options);
  runtime::require_support(model->module.graph, model->placements);
  Team team(Internals::state(model->context).pool);
  while (true) {
    try {
      model->program = runtime::prepare_program(model->module.graph, model->placements, team);
      return model;
    } catch (const runtime::BackendFailure& failure) {
      drop_backend(*model, failure);
    }
  }
}

}  // namespace

Network Network::load(const std::filesystem::path& path, const Options& options) {
  return guarded([&] { return Network(std::make_shared<ir::Module>(import_file(path, options))); });
}

Network Network::load(std::span<const std::byte> bytes, const Options& options) {
  return guarded(
      [&] { return Network(std::make_shared<ir::Module>(import_bytes(bytes, options))); });
}

const std::vector<Port>& Network::inputs() const { return module_->inputs; }

const std::vector<Port>& Network::outputs() const { return module_->outputs; }

const std::vector<std::string>& Network::signatures() const { return module_->signatures; }

std::vector<NodeInfo> Network::place(const Options& options) const {
  return guarded([&] {
    const auto model = optimize_and_place(*module_, options);
    return runtime::list_nodes(model->module.graph, model->placements);
  });
}

Model::Model(const Network& network, const Options& options)
    : Model(guarded([&] { return compile(Internals::module(network), options); })) {}

Model Model::load(const std::filesystem::path& path, const Options& options) {
  return Model(guarded([&] {
    ir::Module module = import_file(path, options);
    return compile(std::move(module), options);
  }));
}

Model Model::load(std::span<const std::byte> bytes, const Options& options) {
  return Model(guarded([&] { return compile(import_bytes(bytes, options), options); }));
}

const std::vector<Port>& Model::inputs() const { return compiled_->module.inputs; }

const std::vector<Port>& Model::outputs() const { return compiled_->module.outputs; }

std::vector<NodeInfo> Model::nodes() const {
  return runtime::list_nodes(compiled_->module.graph, compiled_->placements);
}

const Context& Model::context() const { return compiled_->context; }

Session Model::session() const {
  return guarded([&] { return Session(std::make_unique<runtime::SessionState>(compiled_)); });
}

}  // namespace dunnock
