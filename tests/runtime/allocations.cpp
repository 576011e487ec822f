#include "runtime/allocations.hpp"

#include <malloc.h>

#include <cstdlib>
#include <limits>
#include <new>

namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

std::atomic<std::int64_t> allocations{0};
std::atomic<std::int64_t> live{0};
std::atomic<std::int64_t> first_failure{kNever};
std::atomic<std::int64_t> last_failure{kNever};

void* allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t)) noexcept {
  const std::int64_t number = allocations++;
  void* memory = nullptr;
  if (number >= first_failure && number <= last_failure) return nullptr;
  if (posix_memalign(&memory, alignment, size) != 0) return nullptr;
  ++live;
  return memory;
}

void* required(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

void release(void* memory) noexcept {
  if (memory != nullptr) --live;
  std::free(memory);
}

}  // namespace

void* operator new(std::size_t size) { return required(allocate(size)); }
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, std::size_t) noexcept { release(memory); }

namespace dunnock::testing {

std::int64_t allocation_count() { return allocations; }

std::int64_t live_allocations() { return live; }

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

bool fail_allocation(std::int64_t count, bool lasting) {
  const bool has_failed = allocations > first_failure;
  first_failure = count < 0 ? kNever : allocations + count;
  last_failure = lasting ? kNever : first_failure.load();
  return has_failed;
}

void* CountedAllocator::do_allocate(std::size_t size, std::size_t alignment) {
  void* memory = required(::allocate(size, alignment));
  live_bytes += static_cast<std::int64_t>(size);
  return memory;
}

void CountedAllocator::do_deallocate(void* memory, std::size_t size, std::size_t) {
  live_bytes -= static_cast<std::int64_t>(size);
  release(memory);
}

}  // namespace dunnock::testing
