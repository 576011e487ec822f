#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <memory_resource>

namespace dunnock {

/// Where the Buffers of one load or one session come from, and how much they may hold at once.
/// Any thread may use it.
class MemoryAccount : public std::enable_shared_from_this<MemoryAccount> {
 public:
  /// Without an allocator, it uses the system's.
  explicit MemoryAccount(std::shared_ptr<std::pmr::memory_resource> allocator,
                         int64_t limit = std::numeric_limits<int64_t>::max())
      : allocator_(std::move(allocator)), limit_(limit) {}

  /// Aligned to kAlignment. Throws ErrorKind::Limit past the limit, or if there isn't the memory.
  [[nodiscard]] void* allocate(int64_t size);
  void release(void* data, int64_t size) noexcept;
  /// Throws ErrorKind::Limit if `size` more bytes would pass the limit.
  void require_room(int64_t size) const {
    require_room(size, used_.load(std::memory_order_relaxed));
  }

 private:
  void require_room(int64_t size, int64_t used) const;

  std::shared_ptr<std::pmr::memory_resource> allocator_;
  int64_t limit_;
  std::atomic<int64_t> used_{0};
};

}  // namespace dunnock
