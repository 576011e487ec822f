#include "core/file.hpp"

#include <fstream>
#include <map>
#include <system_error>

#include "core/errors.hpp"
#include "core/lfs.hpp"
#include "core/memory_account.hpp"
#include "core/types.hpp"
#include "platform/pages.hpp"

namespace dunnock {

namespace {

// Fewer are copied again each time that they are asked for.
constexpr size_t kRememberedBytes = 1024;

}  // namespace

/// An open file. It isn't mapped, since a file that shrinks under a mapping raises a signal.
class FileBytes::Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : name_(path.string()) {
    std::error_code error;
    size_ = static_cast<int64_t>(std::filesystem::file_size(path, error));
    if (error) fail(ErrorKind::File, "can't read {}: {}", name_, error.message());
    stream_.open(path, std::ios::binary);
    if (!stream_) {
      fail(ErrorKind::File, "can't read {}: {}", name_, std::generic_category().message(errno));
    }
    if (size_ < kLfsPointerBytes) {
      std::string all(size_, '\0');
      read(0, size_, all.data());
      require_no_lfs_pointer(all, name_, ErrorKind::InvalidModel);
    }
  }

  [[nodiscard]] int64_t size() const { return size_; }

  void read(int64_t offset, int64_t size, void* to) {
    if (!stream_.seekg(offset).read(static_cast<char*>(to), size)) {
      fail(ErrorKind::File, "can't read {} to its end", name_);
    }
  }

  /// Calls `make_room`, and says what for if that fails.
  template <typename Function>
  auto making_room(const Function& make_room) const {
    try {
      return make_room();
    } catch (const Error& refusal) {
      rethrow_within(text("{} is too large to read", name_), refusal);
    }
  }

 private:
  std::string name_;
  int64_t size_ = 0;
  std::ifstream stream_;
};

/// Memory that gives its parts away, and frees only the rest when it ends.
class FileBytes::Divisible {
 public:
  explicit Divisible(int64_t size)
      : account_(current_account()),
        data_(static_cast<std::byte*>(account_->allocate(size))),
        size_(size) {}
  Divisible(const Divisible&) = delete;
  Divisible& operator=(const Divisible&) = delete;
  ~Divisible() {
    std::byte* next = data_;
    for (const auto& [start, part] : parts_) {
      if (start > next) account_->release(next, start - next);
      next = start + part.size();
    }
    if (parts_.empty() || next < data_ + size_) account_->release(next, data_ + size_ - next);
  }

  [[nodiscard]] std::byte* data() const { return data_; }

  /// Null if it can't be divided there.
  std::shared_ptr<std::byte> part(int64_t offset, int64_t size) {
    if (size != size_ && !account_->releases_parts_of(data_)) return nullptr;
    std::byte* start = data_ + offset;
    if (const auto after = parts_.lower_bound(start + size); after != parts_.begin()) {
      const auto& [other, given] = *std::prev(after);
      if (other == start && given.size() == size) return given.owner();
      if (other + given.size() > start) return nullptr;
    }
    // The part frees nothing until it is on the list, which the destructor leaves alone.
    const auto account = std::make_shared<std::shared_ptr<MemoryAccount>>();
    std::shared_ptr<std::byte> owner(start, [account, size](std::byte* held) {
      if (*account) (*account)->release(held, size);
    });
    parts_.try_emplace(start, owner, size);
    *account = account_;
    return owner;
  }

 private:
  std::shared_ptr<MemoryAccount> account_;
  std::byte* data_;
  int64_t size_;
  std::map<std::byte*, Buffer> parts_;
};

/// Those that are still in use, since a part may be asked for any number of times.
struct FileBytes::Copies {
  std::map<std::pair<const std::byte*, size_t>, std::weak_ptr<std::byte>> by_part;
};

FileBytes::FileBytes() : copies_(std::make_shared<Copies>()) {}

FileBytes::FileBytes(const std::filesystem::path& path, int64_t offset, int64_t size)
    : FileBytes() {
  Reader file(path);
  if (offset < 0 || offset > file.size() || size > file.size() - offset) {
    fail(ErrorKind::File, "{} has {} bytes, but {} are wanted from byte {}", path.string(),
         file.size(), size, offset);
  }
  if (size < 0) size = file.size() - offset;
  file.read(offset, size, file.making_room([&] { return allocate(size); }));
}

FileBytes::FileBytes(std::span<const std::byte> bytes) : FileBytes() {
  copy_bytes(allocate(std::ssize(bytes)), bytes.data(), bytes.size());
}

FileBytes FileBytes::borrowing(std::span<const std::byte> bytes) {
  FileBytes file;
  file.bytes_ = bytes;
  return file;
}

FileBytes FileBytes::sparse(const std::filesystem::path& path) {
  FileBytes file;
  file.reader_ = std::make_shared<Reader>(path);
  const int64_t size = file.reader_->size();
  file.pages_ = file.reader_->making_room([&] {
    current_account()->require_room(size);
    return platform::map_sparse(size);
  });
  file.bytes_ = {file.pages_.get(), static_cast<size_t>(size)};
  return file;
}

std::byte* FileBytes::allocate(int64_t size) {
  whole_ = std::make_shared<Divisible>(size);
  bytes_ = {whole_->data(), static_cast<size_t>(size)};
  return whole_->data();
}

void FileBytes::fetch(std::span<const std::byte> part) {
  const int64_t offset = part.data() - bytes_.data();
  reader_->read(offset, std::ssize(part), pages_.get() + offset);
}

void FileBytes::copy(std::span<const std::byte> part, void* to) const {
  if (!reader_ || part.size() < kLargeBytes) return copy_bytes(to, part.data(), part.size());
  reader_->read(part.data() - bytes_.data(), std::ssize(part), to);
}

Tensor FileBytes::tensor(DataType type, const Shape& shape, std::span<const std::byte> part) const {
  if (!shape.is_static() || byte_count(type, shape) != std::ssize(part)) {
    invalid("{} bytes of data don't make a tensor of {}{}", part.size(), to_string(type),
            to_string(shape));
  }
  std::shared_ptr<std::byte> data;
  if (whole_ && part.size() >= kLargeBytes && (part.data() - bytes_.data()) % size_of(type) == 0) {
    data = whole_->part(part.data() - bytes_.data(), std::ssize(part));
  }
  if (!data) {
    std::weak_ptr<std::byte> alone;
    auto& earlier =
        part.size() < kRememberedBytes ? alone : copies_->by_part[{part.data(), part.size()}];
    data = earlier.lock();
    if (!data) {
      data = Buffer(std::ssize(part)).owner();
      copy(part, data.get());
      earlier = data;
    }
  }
  return {mutable_view_of(type, shape, data.get()), data};
}

}  // namespace dunnock
