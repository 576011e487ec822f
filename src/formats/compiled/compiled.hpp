#pragma once

// Writes modules to .dnk files, and reads them back.

#include <functional>
#include <string>

#include "backends/weight_cache.hpp"
#include "dunnock/options.hpp"
#include "formats/compiled/file.hpp"
#include "graph/module.hpp"

namespace dunnock::compiled {

/// A hash of the source code that makes and reads a cache.
const char* fingerprint();

/// What a load has made of a network.
struct Cache {
  /// Says what it was made for. It is used only by a load that has the same key.
  const std::string& key;
  const ir::Module& optimized;
  const WeightCache& weights;
};

using Pieces = std::span<const std::span<const std::byte>>;

/// Calls `output` once, with the file's bytes in order. `cache` may be null.
void write(const ir::Module& network, const Cache* cache,
           const std::function<void(Pieces)>& output);

/// Tells one network from another, by all that a file would hold of it.
uint64_t checksum_of(const ir::Module& network);

/// The portable graph, verified, with the options' input shapes.
ir::Module read_network(const File& file, const Options& options, Team& team);

/// The optimised module, verified. `weights` gets its nodes' packed weights, and constants that are
/// stored only in that form read as zeros. Throws ErrorKind::InvalidModel if the cache is damaged,
/// and another kind if it is missing or doesn't suit this load.
ir::Module read_cache(const File& file, const std::string& key, const Options& options, Team& team,
                      WeightCache& weights);

}  // namespace dunnock::compiled
