#pragma once

#include <cstddef>

#include "armnn/MemorySources.hpp"
#include "armnn/utility/IgnoreUnused.hpp"

namespace armnn {

/// Supplies the host's memory for weights and working memory, to any thread.
class ICustomAllocator {
 public:
  virtual ~ICustomAllocator() = default;

  virtual void* allocate(std::size_t bytes, std::size_t alignment) = 0;
  virtual void free(void* memory) = 0;
  /// It must be MemorySource::Malloc.
  virtual MemorySource GetMemorySourceType() = 0;
  /// Dunnock never calls this.
  virtual void* GetMemoryRegionAtOffset(void* memory, std::size_t offset,
                                        std::size_t /*alignment*/ = 0) {
    return static_cast<char*>(memory) + offset;
  }
};

}  // namespace armnn
