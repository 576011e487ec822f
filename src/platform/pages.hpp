#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace dunnock::platform {

/// On huge pages, if it would fill one. std::free releases it. Throws std::bad_alloc.
void* allocate_aligned(std::size_t size, std::size_t alignment);

// These two give memory that may only be read, and throw ErrorKind::File if they can't.

/// The first `size` bytes of an open file, which all processes share.
std::shared_ptr<std::byte> map_file(int descriptor, std::int64_t size);
/// Zeros that take address space, but no memory.
std::shared_ptr<std::byte> map_zeros(std::int64_t size);

}  // namespace dunnock::platform
