#pragma once

// Makes a back end that is written against <dunnock/plugin.hpp> look like a built-in one.

#include "backends/backend.hpp"
#include "core/foreign.hpp"
#include "dunnock/plugin.hpp"

namespace dunnock::runtime {

/// Plans trust a back end's workloads, so it checks those of the plug-in.
std::unique_ptr<Backend> adapt_plugin(std::string name,
                                      std::shared_ptr<const plugin::Backend> backend);

/// Calls into a plug-in, and throws nothing but Errors.
template <typename Function>
auto call_plugin(std::string_view who, const Function& function) {
  try {
    return function();
  } catch (...) {
    rethrow_foreign(who, ErrorKind::Backend);
  }
}

}  // namespace dunnock::runtime
