#include "commands/loading.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "inputs/inputs.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"

namespace dunnock::cli {
namespace {

ir::Module import_chosen(runtime::Loader& loader, const CommandArguments& arguments) {
  ir::Module module = loader.import_model(std::filesystem::path(arguments.model));
  if (arguments.only.empty()) return module;
  std::vector<std::string> names = arguments.only;
  for (const TieNames& tie : arguments.ties) names.push_back(tie.output);
  std::vector<Port> ports;
  std::vector<Value> values;
  for (const std::string& name : names) {
    const std::optional<std::size_t> port = find_port(module.outputs, name);
    if (!port) {
      fail(ErrorKind::InvalidArgument, "there is no output named '{}'. The model's outputs: {}",
           name, describe(module.outputs));
    }
    if (std::ranges::count(ports, module.outputs[*port].name, &Port::name) > 0) continue;
    ports.push_back(module.outputs[*port]);
    values.push_back(module.graph.outputs[*port]);
  }
  module.outputs = std::move(ports);
  module.graph.outputs = std::move(values);
  return module;
}

}  // namespace

ir::Module load_module(const CommandArguments& arguments, const Options& options) {
  return runtime::guarded([&] {
    runtime::Loader loader(options);
    return import_chosen(loader, arguments);
  });
}

Model load_model(const CommandArguments& arguments, const Options& options) {
  if (arguments.only.empty()) return Model::load(arguments.model, options);
  // The passes then drop what the other outputs need, weights and all.
  return runtime::guarded([&] {
    runtime::warn_of_idle_options(options);
    runtime::Loader loader(options);
    return Internals::wrap<Model>(loader.compile(import_chosen(loader, arguments)));
  });
}

}  // namespace dunnock::cli
