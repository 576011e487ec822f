#include "platform/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <new>
#include <string>
#include <system_error>

#include "dunnock/error.hpp"

namespace dunnock::platform {
namespace {

// On huge pages, a large buffer takes one fault and one TLB entry for each 2 MiB, not 512.
constexpr std::size_t kHugePage = std::size_t{2} << 20;

std::shared_ptr<std::byte> map_bytes(int descriptor, std::int64_t size, int flags,
                                     int access = PROT_READ) {
  void* data = mmap(nullptr, size, access, flags, descriptor, 0);
  if (data == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    const std::string cause = std::generic_category().message(errno);
    throw Error(ErrorKind::File, "can't map " + std::to_string(size) + " bytes: " + cause);
  }
  return {static_cast<std::byte*>(data), [size](std::byte* mapped) { munmap(mapped, size); }};
}

std::shared_ptr<std::byte> map_writable(std::int64_t size) {
  return map_bytes(-1, size, MAP_PRIVATE | MAP_ANONYMOUS, PROT_READ | PROT_WRITE);
}

std::size_t bytes_to_boundary(const std::byte* data, std::size_t page) {
  return (0 - reinterpret_cast<std::uintptr_t>(data)) % page;
}

}  // namespace

void* allocate_aligned(std::size_t size, std::size_t alignment) {
  const bool huge = size >= kHugePage;
  void* data = nullptr;
  if (posix_memalign(&data, huge ? kHugePage : alignment, size) != 0) throw std::bad_alloc();
  if (huge) madvise(data, size / kHugePage * kHugePage, MADV_HUGEPAGE);
  return data;
}

std::shared_ptr<std::byte> map_huge_pages(std::int64_t size) {
  try {
    const std::shared_ptr<std::byte> pages = map_writable(size + std::int64_t{kHugePage});
    std::byte* data = pages.get() + bytes_to_boundary(pages.get(), kHugePage);
    madvise(data, size, MADV_HUGEPAGE);
    return {pages, data};
  } catch (const Error&) {
    throw std::bad_alloc();
  }
}

std::shared_ptr<std::byte> map_sparse(std::int64_t size) {
  std::shared_ptr<std::byte> pages = map_writable(size);
  madvise(pages.get(), size, MADV_NOHUGEPAGE);
  return pages;
}

void populate_pages(std::byte* data, std::int64_t size) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which older C libraries lack.
  if (const auto head = static_cast<std::int64_t>(bytes_to_boundary(data, kHugePage));
      size - head >= std::int64_t{kHugePage}) {
    madvise(data + head, (size - head) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  const auto behind = reinterpret_cast<std::uintptr_t>(data) % sysconf(_SC_PAGESIZE);
  madvise(data - behind, size + behind, kPopulateWrite);
}

void discard_pages(std::byte* data, std::int64_t size) {
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const auto head = static_cast<std::int64_t>(bytes_to_boundary(data, page));
  if (size - head >= page) madvise(data + head, (size - head) / page * page, MADV_DONTNEED);
}

std::shared_ptr<std::byte> map_file(int descriptor, std::int64_t size) {
  return map_bytes(descriptor, size, MAP_SHARED);
}

std::shared_ptr<std::byte> map_zeros(std::int64_t size) {
  return map_bytes(-1, size, MAP_PRIVATE | MAP_ANONYMOUS);
}

}  // namespace dunnock::platform
