#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace dunnock::platform {

/// On huge pages, if it would fill one. std::free releases it. Throws std::bad_alloc.
void* allocate_aligned(std::size_t size, std::size_t alignment);

/// Zeros that may be written, and take memory only once they are: a huge page at a time. Throws
/// std::bad_alloc.
std::shared_ptr<std::byte> map_huge_pages(std::int64_t size);
/// The same, an ordinary page at a time. Throws ErrorKind::File.
std::shared_ptr<std::byte> map_sparse(std::int64_t size);
/// Takes at once the pages of bytes that are about to be written, at half the cost of a fault for
/// each, and huge ones where they fill those. It is only advice.
void populate_pages(std::byte* data, std::int64_t size);
/// Gives the system back the pages that lie wholly within these bytes of one of those two.
void discard_pages(std::byte* data, std::int64_t size);

// These two give memory that may only be read, and throw ErrorKind::File if they can't.

/// The first `size` bytes of an open file, which all processes share.
std::shared_ptr<std::byte> map_file(int descriptor, std::int64_t size);
/// Zeros that take address space, but no memory.
std::shared_ptr<std::byte> map_zeros(std::int64_t size);

}  // namespace dunnock::platform
