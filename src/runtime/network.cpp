#include "dunnock/network.hpp"

#include "formats/compiled/compiled.hpp"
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

const Metadata& Network::metadata() const { return module_->metadata; }

std::vector<NodeInfo> Network::place(const Options& options) const {
  return guarded([&] {
    const auto model = Loader(options).optimize_and_place(*module_);
    return runtime::list_nodes(model->module.graph, model->placements);
  });
}

void Network::save(const std::filesystem::path& path, const Options& options) const {
  guarded([&] {
    runtime::warn_of_idle_options(options);
    Loader(options).save(*module_, path);
  });
}

std::vector<std::byte> Network::to_bytes() const {
  return guarded([&] {
    std::vector<std::byte> bytes;
    compiled::write(*module_, nullptr, [&](compiled::Pieces pieces) {
      size_t size = 0;
      for (const auto piece : pieces) size += piece.size();
      bytes.reserve(size);
      for (const auto piece : pieces) bytes.insert(bytes.end(), piece.begin(), piece.end());
    });
    return bytes;
  });
}

}  // namespace dunnock
