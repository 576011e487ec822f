#pragma once

#include <memory>
#include <utility>

#include "armnn/Types.hpp"
#include "armnn/detail/runner.hpp"

namespace armnn {

class IRuntime;

namespace experimental {

/// One thread's working memory and recurrent state: a dunnock::Session.
class IWorkingMemHandle {
 public:
  NetworkId GetNetworkId() const { return id_; }
  void Allocate() { runner_.allocate(); }
  /// Recurrent state starts afresh in the next run.
  void Free() { runner_.free(); }
  bool IsAllocated() { return runner_.is_allocated(); }

 private:
  friend class armnn::IRuntime;

  IWorkingMemHandle(NetworkId id, const dunnock::Model& model, std::shared_ptr<IProfiler> profiler)
      : id_(id), runner_(model, std::move(profiler)) {}

  NetworkId id_;
  detail::Runner runner_;
};

}  // namespace experimental

using namespace experimental;

}  // namespace armnn
