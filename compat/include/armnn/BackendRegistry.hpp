#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "armnn/BackendId.hpp"
#include "armnn/Optional.hpp"

namespace armnn {

/// Lists the back ends that can run here. Each call looks for an OpenCL device.
class BackendRegistry {
 public:
  BackendIdSet GetBackendIds() const;
  std::string GetBackendIdsAsString() const;
  bool IsBackendRegistered(const BackendId& id) const;
  std::size_t Size() const { return GetBackendIds().size(); }
};

inline BackendRegistry& BackendRegistryInstance() {
  static BackendRegistry registry;
  return registry;
}

}  // namespace armnn
