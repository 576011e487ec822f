#pragma once

#include "dunnock/options.hpp"
#include "graph/module.hpp"

namespace dunnock::compiled {

/// Throws unless the module keeps all the rules that an importer's would.
void verify_module(const ir::Module& module);

/// Throws unless the options choose only what is still open to choice once a model is imported.
/// Returns whether they say more of the inputs' shapes than the ports do.
bool check_choices(const std::vector<Port>& inputs, const Options& options);

/// Gives the inputs the options' shapes, and the other values what follows from those.
void apply_input_shapes(ir::Module& module, const Options& options);

}  // namespace dunnock::compiled
