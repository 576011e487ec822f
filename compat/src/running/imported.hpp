#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "armnn/Types.hpp"

namespace armnn::detail {

inline bool is_host_memory(MemorySource source) {
  return source == MemorySource::Undefined || source == MemorySource::Malloc;
}

/// Tensors that later runs name by id. All memory is used in place, so this only remembers them.
template <typename Tensors>
class Imported {
 public:
  using Ids = std::vector<unsigned int>;

  /// Unless `keeps_all`, a tensor replaces the last one for its port.
  Ids add(const Tensors& tensors, MemorySource source, bool keeps_all) {
    if (!is_host_memory(source)) {
      throw MemoryImportException(
          "only MemorySource::Malloc can be imported; map the buffer first");
    }
    const std::lock_guard lock(mutex_);
    Ids ids;
    for (const auto& tensor : tensors) {
      ids.push_back(keeps_all ? next_++ : static_cast<unsigned int>(tensor.first));
      tensors_.insert_or_assign(ids.back(), tensor);
    }
    return ids;
  }

  void remove(const Ids& ids) {
    const std::lock_guard lock(mutex_);
    for (const unsigned int id : ids) tensors_.erase(find(id));
  }

  /// The tensors that `ids` names, and then the `others`.
  Tensors join(const Ids& ids, const Tensors& others) const {
    const std::lock_guard lock(mutex_);
    Tensors all;
    for (const unsigned int id : ids) all.push_back(find(id)->second);
    all.insert(all.end(), others.begin(), others.end());
    return all;
  }

 private:
  auto find(unsigned int id) const {
    const auto found = tensors_.find(id);
    if (found == tensors_.end()) {
      throw InvalidArgumentException("no imported tensor has the id " + std::to_string(id));
    }
    return found;
  }

  mutable std::mutex mutex_;
  std::map<unsigned int, typename Tensors::value_type> tensors_;
  unsigned int next_ = 0;
};

}  // namespace armnn::detail
