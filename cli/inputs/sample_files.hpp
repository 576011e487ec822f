#pragma once

#include "dunnock/quantize.hpp"
#include "inputs/inputs.hpp"

namespace dunnock::cli {

/// The samples that `-i` names: one set of inputs, or one for each file if a source is a folder.
/// Files that don't suit the model are passed over, with notes. A long recording is cut into
/// several samples. The arguments must outlive the result.
Samples read_samples(const Network& network, const std::vector<Port>& ports,
                     std::vector<InputSource> sources, const CommandArguments& arguments);

}  // namespace dunnock::cli
