#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "core/arithmetic.hpp"

namespace dunnock {

/// Writes a file so that its path holds either all the old bytes or all the new ones, whatever
/// fails or stops the process. It follows symbolic links, and keeps an existing file's mode. What
/// can't be replaced, such as a pipe or a device, is written directly. Failures are
/// ErrorKind::File.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Without a commit, it leaves nothing behind.
  ~AtomicFile();

  /// How the names of this process's unfinished files begin. Each is open until it has gone, so
  /// that a program's signal handler can find it.
  static std::string draft_prefix();

  /// With no buffering.
  void write(std::span<const std::byte> bytes);
  /// Sets where the next write begins.
  void seek(int64_t offset);
  /// Puts the file in its place, once its bytes are on the disk.
  void commit();

 private:
  /// Throws unless the system call succeeded.
  void require(bool succeeded) const;

  std::filesystem::path path_;
  /// Both are empty if the path is written directly.
  std::filesystem::path target_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
};

}  // namespace dunnock
