#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dunnock/network.hpp"
#include "dunnock/options.hpp"
#include "dunnock/session.hpp"

namespace dunnock {

namespace runtime {
struct CompiledModel;
}

/// A step of a model's load, such as "read", "import", "optimise", "place" or "prepare".
struct LoadPhase {
  std::string name{};
  std::chrono::steady_clock::time_point start{};
  std::chrono::nanoseconds duration{};
};

/// A network that is optimised, split over back ends and ready to run. It is immutable: copies
/// share it, and any number of threads may use it.
class DUNNOCK_API Model {
 public:
  /// If some nodes have no back end, the one error lists every such operator.
  explicit Model(const Network& network, const Options& options = {});
  /// As Network::load and then the constructor, in less memory, and with a .dnk file's cache.
  static Model load(const std::filesystem::path& path, const Options& options = {});
  static Model load(std::span<const std::byte> bytes, const Options& options = {});

  [[nodiscard]] const std::vector<Port>& inputs() const;
  [[nodiscard]] const std::vector<Port>& outputs() const;
  [[nodiscard]] const Metadata& metadata() const;
  [[nodiscard]] std::vector<NodeInfo> nodes() const;
  [[nodiscard]] const Context& context() const;
  [[nodiscard]] const std::vector<LoadPhase>& load_phases() const;

  [[nodiscard]] Session session() const;

 private:
  friend struct Internals;

  explicit Model(std::shared_ptr<const runtime::CompiledModel> compiled)
      : compiled_(std::move(compiled)) {}

  std::shared_ptr<const runtime::CompiledModel> compiled_;
};

}  // namespace dunnock
