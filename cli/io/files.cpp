#include "io/files.hpp"

#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <set>

#include "core/atomic_file.hpp"
#include "core/lfs.hpp"
#include "io/console.hpp"
#include "platform/process.hpp"

namespace dunnock::cli {
namespace {

namespace fs = std::filesystem;

/// As much as the engine allows one tensor by default. It also ends the reading of an endless pipe.
constexpr std::int64_t kLargestFile = std::int64_t{1} << 32;

/// Both are canonical.
bool holds(const fs::path& outer, const fs::path& inner) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace

InputFile::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

InputFile::InputFile(fs::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat status {};
  require(file_.number >= 0 && fstat(file_.number, &status) == 0);
  size_ = status.st_size;
  // The kernel's own files say that they are empty.
  if (!S_ISREG(status.st_mode) || size_ == 0) copy_to_memory();
  require_no_lfs_pointer(head(kLfsPointerBytes), path_.string(), ErrorKind::InvalidInput);
}

void InputFile::copy_to_memory() {
  Descriptor copy(platform::open_memory_file());
  require(copy.number >= 0);
  std::array<char, 1 << 16> block{};
  size_ = 0;
  while (const ssize_t count = read(file_.number, block.data(), block.size())) {
    require(count > 0 && write(copy.number, block.data(), count) == count);
    size_ += count;
    require_small();
  }
  std::swap(file_.number, copy.number);
}

std::string InputFile::head(std::int64_t count) const {
  std::string bytes(std::min(count, size_), '\0');
  for (std::int64_t done = 0; done < std::ssize(bytes);) {
    const ssize_t found = pread(file_.number, &bytes[done], bytes.size() - done, done);
    require(found >= 0);
    if (found == 0) bytes.resize(done);
    done += found;
  }
  return bytes;
}

void InputFile::require_small() const {
  if (size_ <= kLargestFile) return;
  fail(ErrorKind::Limit, "can't read {}: it is larger than 4 GiB", path_.string());
}

std::string InputFile::all() const {
  require_small();
  return head(size_);
}

void InputFile::require(bool succeeded) const {
  if (succeeded) return;
  const std::string cause = std::generic_category().message(errno);
  fail(ErrorKind::File, "can't read {}: {}", path_.string(), cause);
}

std::string read_file(const fs::path& path) { return InputFile(path).all(); }

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

bool has_extension(const fs::path& path, std::initializer_list<const char*> any) {
  const fs::path own = path.extension();
  return std::ranges::any_of(any,
                             [&](const char* one) { return strcasecmp(own.c_str(), one) == 0; });
}

std::vector<fs::path> files_under(const fs::path& folder) {
  const fs::path root = fs::canonical(folder);
  std::vector<fs::path> files;
  // Links come last, so that a folder goes by its own name if it has one here.
  std::set<std::pair<bool, fs::path>> waiting{{false, folder}};
  std::map<fs::path, fs::path> listed;
  while (!waiting.empty()) {
    const fs::path next = waiting.extract(waiting.begin()).value().second;
    std::error_code error;
    const fs::path real = fs::canonical(next, error);
    if (!error && real != root && holds(real, root)) {
      note(
          fmt::format("{}: passed over, as it links to a folder around the inputs", next.string()));
      continue;
    }
    if (!error && !listed.emplace(real, next).second) {
      note(fmt::format("{}: passed over, as it is {} again", next.string(), listed[real].string()));
      continue;
    }
    for (fs::directory_iterator entry(next, error), end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename().native().starts_with('.')) continue;
      if (std::error_code ignored; entry->is_directory(ignored)) {
        waiting.emplace(entry->is_symlink(ignored), entry->path());
      } else {
        files.push_back(entry->path());
      }
    }
    if (error && next == folder) {
      fail(ErrorKind::File, "can't read {}: {}", folder.string(), error.message());
    }
    // It can't be listed, so it fails as a file does, without ending the search.
    if (error) files.push_back(next);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace dunnock::cli
