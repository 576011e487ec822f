#pragma once

#include <span>

#include "graph/module.hpp"

namespace dunnock::tflite {

/// Gives the ports of the module for one subgraph their labels, normalisation and sample rates.
/// Labels are in an archive at the end of `file`. A model runs without any of these, so whatever
/// can't be read is left out.
void apply_metadata(std::span<const std::byte> buffer, int subgraph,
                    std::span<const std::byte> file, ir::Module& module);

}  // namespace dunnock::tflite
