#pragma once

#include "armnn/Types.hpp"

namespace armnn {

using MemorySourceFlags = unsigned int;

template <typename... Others>
MemorySourceFlags Combine(MemorySource first, Others... others) {
  MemorySourceFlags flags = 0;
  for (const MemorySource source : {first, others...}) {
    flags |= static_cast<MemorySourceFlags>(source);
  }
  return flags;
}

inline bool CheckFlag(MemorySourceFlags flags, MemorySource source) {
  return (flags & Combine(source)) != 0;
}

}  // namespace armnn
