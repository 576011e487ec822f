#pragma once

#include <functional>

#include "dunnock/compare.hpp"
#include "graph/module.hpp"

namespace dunnock::explain {

/// dunnock::compare, with `optimize` in place of the passes.
Comparison compare(const ir::Module& module, const std::function<void(ir::Module&)>& optimize,
                   std::span<const Input> inputs, const Options& options,
                   const CompareOptions& checks);

}  // namespace dunnock::explain
