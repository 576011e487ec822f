#include "core/memory_account.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/errors.hpp"
#include "core/memory.hpp"
#include "core/page_heap.hpp"
#include "platform/pages.hpp"

namespace dunnock {
namespace {

// An account uses its heap once it holds this much, which repays its system calls.
constexpr int64_t kLeastHeapTotal = 256 << 10;
constexpr int64_t kLeastHeapBytes = 16 << 10;

size_t nonzero(int64_t size) { return std::max<int64_t>(size, 1); }

}  // namespace

std::shared_ptr<MemoryAccount> current_account() {
  MemoryAccount* account = MemoryScope::current();
  return account != nullptr ? account->shared_from_this()
                            : std::make_shared<MemoryAccount>(nullptr);
}

void MemoryAccount::open_heap() {
  if (!allocator_ && !heap_) heap_ = std::make_shared<PageHeap>();
}

void MemoryAccount::settle_heap() noexcept {
  if (heap_) heap_->settle();
}

bool MemoryAccount::releases_parts_of(const void* data) const {
  return heap_ && heap_->contains(static_cast<const std::byte*>(data));
}

void MemoryAccount::require_room(int64_t size, int64_t used) const {
  if (size < 0 || size > limit_ - used) {
    fail(ErrorKind::Limit, "{} more bytes beside {} would pass the limit of {} in total", size,
         used, limit_);
  }
}

__attribute__((no_sanitize("alignment"))) void* MemoryAccount::allocate(int64_t size) {
  int64_t used = used_.load(std::memory_order_relaxed);
  do {
    require_room(size, used);
  } while (!used_.compare_exchange_weak(used, used + size, std::memory_order_relaxed));
  void* data = nullptr;
  try {
    if (heap_ && size >= kLeastHeapBytes && used + size >= kLeastHeapTotal) {
      data = heap_->allocate(size);
    } else {
      data = allocator_ ? allocator_->allocate(nonzero(size), kAlignment)
                        : platform::allocate_aligned(nonzero(size), kAlignment);
    }
  } catch (const std::exception&) {
    used_.fetch_sub(size, std::memory_order_relaxed);
    fail(ErrorKind::Limit, "there isn't the memory for {} more bytes", size);
  }
  // The compiler may assume that a memory resource keeps its word, unless the address is hidden.
  const volatile auto address = reinterpret_cast<std::uintptr_t>(data);
  if (address % kAlignment != 0) {
    release(data, size);
    fail(ErrorKind::InvalidArgument, "the allocator gave memory that isn't aligned to {} bytes",
         kAlignment);
  }
  return data;
}

void MemoryAccount::release(void* data, int64_t size) noexcept {
  if (allocator_) {
    allocator_->deallocate(data, nonzero(size), kAlignment);
  } else if (releases_parts_of(data)) {
    heap_->release(static_cast<std::byte*>(data), size);
  } else {
    std::free(data);
  }
  used_.fetch_sub(size, std::memory_order_relaxed);
}

}  // namespace dunnock
