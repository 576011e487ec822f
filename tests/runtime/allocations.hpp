#pragma once

// A program that links this has its operator new counted, and can make it fail.

#include <atomic>
#include <cstdint>
#include <memory_resource>

namespace dunnock::testing {

/// The calls of operator new so far, in this program.
std::int64_t allocation_count();

/// Those of them that haven't been deleted.
std::int64_t live_allocations();

/// The bytes that malloc has handed out and not taken back.
std::int64_t heap_bytes();

/// Makes the allocation after the next `count` throw, and with `lasting`, all later ones too. A
/// negative count stops that. Returns whether any has thrown since the last call.
bool fail_allocation(std::int64_t count, bool lasting = false);

/// Takes its memory from operator new, so it is counted and fails with it.
class CountedAllocator final : public std::pmr::memory_resource {
 public:
  std::atomic<std::int64_t> live_bytes{0};

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* memory, std::size_t size, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace dunnock::testing
