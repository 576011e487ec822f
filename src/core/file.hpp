#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "core/memory.hpp"

namespace dunnock {

/// A private copy of a file's bytes, which constants can go on using in place.
class FileBytes {
 public:
  /// Reads `size` bytes from `offset`, or all the rest if `size` is negative. Throws
  /// ErrorKind::File if they aren't there, or the path isn't a regular file.
  explicit FileBytes(const std::filesystem::path& path, int64_t offset = 0, int64_t size = -1);
  explicit FileBytes(std::span<const std::byte> bytes);

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {buffer_->data(), static_cast<size_t>(buffer_->size())};
  }

  /// The tensor that `part` of these bytes holds. It shares them, unless they are few or
  /// misaligned. Throws ErrorKind::InvalidModel if their number doesn't suit the shape.
  [[nodiscard]] Tensor tensor(DataType type, const Shape& shape,
                              std::span<const std::byte> part) const;

 private:
  std::shared_ptr<Buffer> buffer_;
};

}  // namespace dunnock
