#include "core/file.hpp"

#include <fstream>
#include <system_error>

#include "core/errors.hpp"
#include "core/lfs.hpp"
#include "core/types.hpp"

namespace dunnock {
namespace {

// A small constant gets a copy of its own, so that it doesn't keep the whole file in memory.
constexpr size_t kSharedBytes = 1024;

}  // namespace

FileBytes::FileBytes(const std::filesystem::path& path, int64_t offset, int64_t size) {
  std::error_code error;
  const auto length = static_cast<int64_t>(std::filesystem::file_size(path, error));
  if (error) fail(ErrorKind::File, "can't read {}: {}", path.string(), error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    fail(ErrorKind::File, "can't read {}: {}", path.string(),
         std::generic_category().message(errno));
  }
  if (length < kLfsPointerBytes) {
    std::string all(length, '\0');
    file.read(all.data(), length);
    require_no_lfs_pointer(all, path.string(), ErrorKind::InvalidModel);
  }
  if (offset < 0 || offset > length || size > length - offset) {
    fail(ErrorKind::File, "{} has {} bytes, but {} are wanted from byte {}", path.string(), length,
         size, offset);
  }
  try {
    buffer_ = std::make_shared<Buffer>(size < 0 ? length - offset : size);
  } catch (const Error& refusal) {
    rethrow_within(text("{} is too large to read", path.string()), refusal);
  }
  if (!file.seekg(offset).read(buffer_->as<char>(), buffer_->size())) {
    fail(ErrorKind::File, "can't read {} to its end", path.string());
  }
}

FileBytes::FileBytes(std::span<const std::byte> bytes)
    : buffer_(std::make_shared<Buffer>(std::ssize(bytes))) {
  copy_bytes(buffer_->data(), bytes.data(), bytes.size());
}

Tensor FileBytes::tensor(DataType type, const Shape& shape, std::span<const std::byte> part) const {
  if (!shape.is_static() || byte_count(type, shape) != std::ssize(part)) {
    invalid("{} bytes of data don't make a tensor of {}{}", part.size(), to_string(type),
            to_string(shape));
  }
  if (part.size() >= kSharedBytes && (part.data() - buffer_->data()) % size_of(type) == 0) {
    return {mutable_view_of(type, shape, const_cast<std::byte*>(part.data())), buffer_};
  }
  Tensor copy = uninitialized_tensor(type, shape);
  copy_bytes(copy.mutable_bytes().data(), part.data(), part.size());
  return copy;
}

}  // namespace dunnock
