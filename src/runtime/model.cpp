#include "dunnock/model.hpp"

#include "core/internals.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"
#include "runtime/session_state.hpp"

namespace dunnock {

using runtime::guarded;
using runtime::Loader;

Model::Model(const Network& network, const Options& options)
    : Model(guarded([&] { return Loader(options).compile(Internals::module(network)); })) {}

Model Model::load(const std::filesystem::path& path, const Options& options) {
  return Model(guarded([&] { return Loader(options).load(path); }));
}

Model Model::load(std::span<const std::byte> bytes, const Options& options) {
  return Model(guarded([&] { return Loader(options).load(bytes); }));
}

const std::vector<Port>& Model::inputs() const { return compiled_->module.inputs; }

const std::vector<Port>& Model::outputs() const { return compiled_->module.outputs; }

std::vector<NodeInfo> Model::nodes() const {
  return runtime::list_nodes(compiled_->module.graph, compiled_->placements);
}

const Context& Model::context() const { return compiled_->context; }

const std::vector<LoadPhase>& Model::load_phases() const { return compiled_->phases; }

Session Model::session() const {
  return guarded([&] { return Session(std::make_unique<runtime::SessionState>(compiled_)); });
}

}  // namespace dunnock
