#pragma once

// Arm NN's serialised networks. The layer API records its networks in the same form, so this is its
// lowering too.

#include <span>

#include "core/file.hpp"
#include "dunnock/options.hpp"
#include "graph/module.hpp"

namespace dunnock::armnn_file {

/// The first bytes of a file are enough.
bool recognizes(std::span<const std::byte> bytes);

/// The ports are in the order of the file's lists of ids. What Arm NN's validation of layers
/// rejects throws ErrorKind::InvalidModel. What its back ends and workloads reject becomes a
/// refusal.
ir::Module import_model(const FileBytes& file, const Options& options);

}  // namespace dunnock::armnn_file
