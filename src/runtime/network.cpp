#include "dunnock/network.hpp"

#include "runtime/guarded.hpp"
#include "runtime/loader.hpp"

namespace dunnock {

using runtime::guarded;
using runtime::Loader;

Network Network::load(const std::filesystem::path& path, const Options& options) {
  return guarded(
      [&] { return Network(std::make_shared<ir::Module>(Loader(options).import_model(path))); });
}

Network Network::load(std::span<const std::byte> bytes, const Options& options) {
  return guarded(
      [&] { return Network(std::make_shared<ir::Module>(Loader(options).import_model(bytes))); });
}

const std::vector<Port>& Network::inputs() const { return module_->inputs; }

const std::vector<Port>& Network::outputs() const { return module_->outputs; }

const std::vector<std::string>& Network::signatures() const { return module_->signatures; }

std::vector<NodeInfo> Network::place(const Options& options) const {
  return guarded([&] {
    const auto model = Loader(options).optimize_and_place(*module_);
    return runtime::list_nodes(model->module.graph, model->placements);
  });
}

}  // namespace dunnock
