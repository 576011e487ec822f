#include "core/page_heap.hpp"

#include <algorithm>
#include <utility>

#include "core/memory.hpp"
#include "platform/pages.hpp"

namespace dunnock {
namespace {

// A small model fits in so much of ordinary pages, which a second-level TLB covers. It then neither
// waits for a huge page to be cleared, nor pays for the rest of its last one.
constexpr int64_t kFirstRegion = int64_t{8} << 20;
// A session's caches share the TLB with a large model.
constexpr int64_t kFirstSettledRegion = int64_t{2} << 20;
// After that, address space is taken in pieces that double a few times.
constexpr int64_t kLeastRegion = int64_t{16} << 20;
constexpr ptrdiff_t kRegionDoublings = 4;
// The idle memory that is kept for what may yet fit it, while the heap grows.
constexpr int64_t kMostIdle = int64_t{2} << 20;
// A smaller hole isn't worth breaking up a huge page for.
constexpr int64_t kLeastDiscarded = int64_t{64} << 10;

int64_t padding_before(const std::byte* data) {
  return static_cast<int64_t>((0 - reinterpret_cast<uintptr_t>(data)) % kAlignment);
}

void discard_hole(std::pair<std::byte*, int64_t> hole) {
  if (hole.second >= kLeastDiscarded) platform::discard_pages(hole.first, hole.second);
}

}  // namespace

std::byte* PageHeap::allocate(int64_t size) {
  const std::scoped_lock lock(mutex_);
  std::byte* data = reuse(size);
  return data != nullptr ? data : grow(size);
}

std::byte* PageHeap::reuse(int64_t size) {
  auto fit = holes_by_size_.lower_bound({size, nullptr});
  if (fit != holes_by_size_.end() && fit->first < size + padding_before(fit->second)) {
    fit = holes_by_size_.lower_bound({size + kAlignment, nullptr});
  }
  if (fit == holes_by_size_.end()) return nullptr;
  const auto [room, start] = *fit;
  const int64_t padding = padding_before(start);
  remove_hole(start, room);
  add_hole(start, padding);
  add_hole(start + padding + size, room - padding - size);
  idle_ = std::max<int64_t>(idle_ - size, 0);
  return start + padding;
}

std::byte* PageHeap::grow(int64_t size) {
  if (idle_ > kMostIdle) discard_holes();
  if (end_ - next_ < padding_before(next_) + size) {
    const int64_t first = is_settled_ ? kFirstSettledRegion : kFirstRegion;
    const bool is_small = regions_.empty() && size < first;
    const int64_t usual = kLeastRegion << std::min(std::ssize(regions_), kRegionDoublings);
    Region region{.size = is_small ? first : std::max(size, usual)};
    region.pages =
        is_small ? platform::map_sparse(region.size) : platform::map_huge_pages(region.size);
    regions_[region.pages.get()] = region;
    discard_hole({next_, end_ - next_});
    next_ = region.pages.get();
    end_ = next_ + region.size;
    has_small_pages_ = is_small;
  }
  std::byte* data = next_ + padding_before(next_);
  add_hole(next_, data - next_);
  next_ = data + size;
  // A load writes all that it asks for, but a cache may never reach its capacity.
  if (has_small_pages_ && !is_settled_) platform::populate_pages(data, size);
  return data;
}

void PageHeap::release(std::byte* data, int64_t size) noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    const std::pair hole = add_hole(data, size);
    idle_ += size;
    if (is_settled_) discard_hole(hole);
  } catch (const std::bad_alloc&) {
    discard_hole({data, size});  // The addresses are then lost until the heap's end.
  }
}

bool PageHeap::contains(const std::byte* data) const {
  const std::scoped_lock lock(mutex_);
  const auto after = regions_.upper_bound(data);
  if (after == regions_.begin()) return false;
  const auto& [start, region] = *std::prev(after);
  return std::less()(data, start + region.size);
}

void PageHeap::settle() noexcept {
  const std::scoped_lock lock(mutex_);
  is_settled_ = true;
  discard_holes();
  discard_hole({next_, end_ - next_});
}

std::pair<std::byte*, int64_t> PageHeap::add_hole(std::byte* data, int64_t size) {
  if (size == 0) return {data, 0};
  if (const auto next = holes_.find(data + size); next != holes_.end()) {
    size += next->second;
    remove_hole(next->first, next->second);
  }
  if (const auto after = holes_.lower_bound(data); after != holes_.begin()) {
    if (const auto [start, length] = *std::prev(after); start + length == data) {
      remove_hole(start, length);
      data = start;
      size += length;
    }
  }
  holes_.emplace(data, size);
  holes_by_size_.emplace(size, data);
  return {data, size};
}

void PageHeap::remove_hole(std::byte* data, int64_t size) {
  holes_.erase(data);
  holes_by_size_.erase({size, data});
}

void PageHeap::discard_holes() {
  for (auto hole = holes_by_size_.lower_bound({kLeastDiscarded, nullptr});
       hole != holes_by_size_.end(); ++hole) {
    discard_hole({hole->second, hole->first});
  }
  idle_ = 0;
}

}  // namespace dunnock
