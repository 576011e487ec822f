#pragma once

#include "commands/arguments.hpp"
#include "dunnock/model.hpp"
#include "graph/module.hpp"

namespace dunnock::cli {

/// The model's graph. If --only is given, it has just those outputs, and then the tied ones.
ir::Module load_module(const CommandArguments& arguments, const Options& options);

/// The same, ready to run.
Model load_model(const CommandArguments& arguments, const Options& options);

}  // namespace dunnock::cli
