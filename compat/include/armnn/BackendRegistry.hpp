#pragma once

#include <string>

#include "armnn/BackendId.hpp"
#include "armnn/detail/backends.hpp"

namespace armnn {

/// Lists the back ends that can run here. Each call looks for an OpenCL device.
class BackendRegistry {
 public:
  BackendIdSet GetBackendIds() const {
    const std::vector<std::string> names = detail::available_backends({});
    return {names.begin(), names.end()};
  }
  std::string GetBackendIdsAsString() const {
    return detail::listed(detail::available_backends({}));
  }
  bool IsBackendRegistered(const BackendId& id) const { return GetBackendIds().contains(id); }
  std::size_t Size() const { return GetBackendIds().size(); }
};

inline BackendRegistry& BackendRegistryInstance() {
  static BackendRegistry registry;
  return registry;
}

}  // namespace armnn
