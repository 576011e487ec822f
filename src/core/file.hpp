#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "core/memory.hpp"

namespace dunnock {

/// A file's bytes, for one thread to parse. The tensors that it gives outlive it, and each keeps no
/// more than its own bytes in memory.
class FileBytes {
 public:
  /// The least that a sparse file may leave unread in one piece, and that a tensor may share.
  static constexpr size_t kLargeBytes = 16 << 10;

  /// Reads `size` bytes from `offset`, or all the rest if `size` is negative. Throws
  /// ErrorKind::File if they aren't there, or the path isn't a regular file.
  explicit FileBytes(const std::filesystem::path& path, int64_t offset = 0, int64_t size = -1);
  /// A private, aligned copy.
  explicit FileBytes(std::span<const std::byte> bytes);
  /// No copy: the bytes must outlive it.
  static FileBytes borrowing(std::span<const std::byte> bytes);
  /// Its bytes are zeros until they are fetched, but `copy` and `tensor` read large parts from the
  /// file, so those needn't ever be.
  static FileBytes sparse(const std::filesystem::path& path);

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  /// Reads this part of a sparse file's bytes into its place.
  void fetch(std::span<const std::byte> part);
  void copy(std::span<const std::byte> part, void* to) const;

  /// The tensor that `part` of these bytes holds. Throws ErrorKind::InvalidModel if their number
  /// doesn't suit the shape.
  [[nodiscard]] Tensor tensor(DataType type, const Shape& shape,
                              std::span<const std::byte> part) const;

 private:
  class Reader;
  class Divisible;
  struct Copies;

  FileBytes();
  std::byte* allocate(int64_t size);

  std::span<const std::byte> bytes_;
  /// Set if the bytes are a private copy.
  std::shared_ptr<Divisible> whole_;
  /// These two are set if the file is sparse.
  std::shared_ptr<Reader> reader_;
  std::shared_ptr<std::byte> pages_;
  std::shared_ptr<Copies> copies_;
};

}  // namespace dunnock
