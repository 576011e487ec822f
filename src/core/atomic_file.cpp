#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

#include "core/errors.hpp"

namespace dunnock {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kNewFileMode = 0666;

/// Where a chain of links ends, whether or not a file is there yet.
fs::path followed(fs::path path) {
  while (true) {
    std::error_code no_link;
    const fs::path next = fs::read_symlink(path, no_link);
    if (no_link) return path;
    path = path.parent_path() / next;
  }
}

}  // namespace

AtomicFile::AtomicFile(fs::path path) : path_(std::move(path)) {
  struct stat old {};
  const bool exists = stat(path_.c_str(), &old) == 0;
  require(exists || (errno == ENOENT && !path_.empty()));  // This stops a cycle of links too.
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    target_ = followed(path_);
    std::random_device random;
    draft_ =
        target_.parent_path() / text("{}{:08x}{:08x}.part", draft_prefix(), random(), random());
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                       exists ? old.st_mode & ACCESSPERMS : kNewFileMode);
    // The umask may have narrowed the mode. A file system without modes refuses, which is harmless.
    if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & ACCESSPERMS);
  }
  require(descriptor_ >= 0);
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
  if (descriptor_ >= 0) close(descriptor_);
}

std::string AtomicFile::draft_prefix() { return text(".dunnock-{}-", getpid()); }

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    require(count >= 0);
    bytes = bytes.subspan(count);
  }
}

void AtomicFile::seek(int64_t offset) { require(lseek(descriptor_, offset, SEEK_SET) >= 0); }

void AtomicFile::commit() {
  if (!draft_.empty()) {
    require(fsync(descriptor_) == 0 && rename(draft_.c_str(), target_.c_str()) == 0);
  }
  draft_.clear();
  require(close(std::exchange(descriptor_, -1)) == 0);
}

void AtomicFile::require(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorKind::File, "can't write {}: {}", path_.string(), cause);
}

}  // namespace dunnock
