#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>

namespace dunnock {

/// The memory of a load's weights, or of a session's caches. They lie side by side on huge pages,
/// each takes the place of those that it was made from, and what is left idle goes back to the
/// system. malloc does none of that. Any thread may use it.
class PageHeap {
 public:
  /// Aligned to kAlignment. Throws if there isn't the memory.
  [[nodiscard]] std::byte* allocate(int64_t size);
  /// Takes back any bytes that it has given, which may be only a part of an allocation.
  void release(std::byte* data, int64_t size) noexcept;
  [[nodiscard]] bool contains(const std::byte* data) const;
  /// Gives the idle pages back to the system, and from now on any others as they become idle.
  void settle() noexcept;

 private:
  struct Region {
    std::shared_ptr<std::byte> pages{};
    int64_t size = 0;
  };

  std::byte* reuse(int64_t size);
  std::byte* grow(int64_t size);
  /// Gives the hole that these bytes become a part of.
  std::pair<std::byte*, int64_t> add_hole(std::byte* data, int64_t size);
  void remove_hole(std::byte* data, int64_t size);
  void discard_holes();

  mutable std::mutex mutex_;
  std::map<const std::byte*, Region> regions_;
  /// The part of the latest region that has never been used.
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  bool has_small_pages_ = false;
  std::map<std::byte*, int64_t> holes_;
  std::set<std::pair<int64_t, std::byte*>> holes_by_size_;
  /// About how many of the holes' bytes still take memory.
  int64_t idle_ = 0;
  bool is_settled_ = false;
};

}  // namespace dunnock
