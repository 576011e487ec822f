#pragma once

#include <memory>

#include "armnn/Types.hpp"

namespace armnn {
namespace experimental {

class IAsyncExecutionCallback {
 public:
  virtual ~IAsyncExecutionCallback() = default;

  /// Is called on the pool's thread when a run ends, with the times of its start and its end.
  virtual void Notify(Status status, InferenceTimingPair times) = 0;
};
using IAsyncExecutionCallbackPtr = std::shared_ptr<IAsyncExecutionCallback>;

}  // namespace experimental
}  // namespace armnn
