#include "dunnock/model.hpp"

#include "core/internals.hpp"
#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"
#include "runtime/session_state.hpp"

namespace dunnock {

using runtime::guarded;
using runtime::Loader;

namespace {

template <typename Load>
auto loaded(const Options& options, const Load& load) {
  return guarded([&] {
    runtime::warn_of_idle_options(options);
    return load(Loader(options));
  });
}

}  // namespace

Model::Model(const Network& network, const Options& options)
    : Model(loaded(options,
                   [&](Loader&& loader) { return loader.compile(Internals::module(network)); })) {}

Model Model::load(const std::filesystem::path& path, const Options& options) {
  return Model(loaded(options, [&](Loader&& loader) { return loader.load(path); }));
}

Model Model::load(std::span<const std::byte> bytes, const Options& options) {
  return Model(loaded(options, [&](Loader&& loader) { return loader.load(bytes); }));
}

const std::vector<Port>& Model::inputs() const { return compiled_->module.inputs; }

const std::vector<Port>& Model::outputs() const { return compiled_->module.outputs; }

const Metadata& Model::metadata() const { return compiled_->module.metadata; }

std::vector<NodeInfo> Model::nodes() const {
  return runtime::list_nodes(compiled_->module.graph, compiled_->placements);
}

const Context& Model::context() const { return compiled_->context; }

const std::vector<LoadPhase>& Model::load_phases() const { return compiled_->phases; }

Session Model::session() const {
  return guarded([&] { return Session(std::make_unique<runtime::SessionState>(compiled_)); });
}

}  // namespace dunnock
