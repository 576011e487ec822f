#pragma once

#include "armnn/Types.hpp"

namespace armnn {
namespace experimental {

/// One thread's working memory and recurrent state: a dunnock::Session. IRuntime makes it.
class IWorkingMemHandle {
 public:
  virtual ~IWorkingMemHandle() = default;

  virtual NetworkId GetNetworkId() const = 0;
  virtual void Allocate() = 0;
  /// Recurrent state starts afresh in the next run.
  virtual void Free() = 0;
  virtual bool IsAllocated() = 0;
};

}  // namespace experimental

using namespace experimental;

}  // namespace armnn
