#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <memory_resource>

namespace dunnock {

class PageHeap;

/// Where the Buffers of one load or one session come from, and how much they may hold at once.
/// Any thread may use it.
class MemoryAccount : public std::enable_shared_from_this<MemoryAccount> {
 public:
  /// Without an allocator, it uses the system's.
  explicit MemoryAccount(std::shared_ptr<std::pmr::memory_resource> allocator,
                         int64_t limit = std::numeric_limits<int64_t>::max())
      : allocator_(std::move(allocator)), limit_(limit) {}

  /// From now on, large buffers come from a PageHeap, unless there is an allocator.
  void open_heap();
  /// Gives the system back the memory that has been kept for other buffers, and keeps no more.
  void settle_heap() noexcept;

  /// Aligned to kAlignment. Throws ErrorKind::Limit past the limit, or if there isn't the memory.
  [[nodiscard]] void* allocate(int64_t size);
  void release(void* data, int64_t size) noexcept;
  /// Whether this allocation may be released a part at a time.
  [[nodiscard]] bool releases_parts_of(const void* data) const;
  /// Throws ErrorKind::Limit if `size` more bytes would pass the limit.
  void require_room(int64_t size) const {
    require_room(size, used_.load(std::memory_order_relaxed));
  }

 private:
  void require_room(int64_t size, int64_t used) const;

  std::shared_ptr<std::pmr::memory_resource> allocator_;
  std::shared_ptr<PageHeap> heap_;
  int64_t limit_;
  std::atomic<int64_t> used_{0};
};

/// That of this thread's MemoryScope, or else a new one with no limit.
std::shared_ptr<MemoryAccount> current_account();

}  // namespace dunnock
