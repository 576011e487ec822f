#include "io/files.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "core/atomic_file.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

namespace fs = std::filesystem;

/// As much as the engine allows one tensor by default. It also ends the reading of an endless pipe.
constexpr std::size_t kLargestFile = std::size_t{1} << 32;

std::error_code last_error() { return {errno, std::generic_category()}; }

}  // namespace

std::string read_file(const fs::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (count == 0) break;
    if (bytes.size() + count > kLargestFile) {
      fail(ErrorKind::Limit, "can't read {}: it is larger than 4 GiB", path.string());
    }
    bytes.append(block.data(), count);
  }
  if (!file || std::ferror(file.get()) != 0) {
    fail(ErrorKind::File, "can't read {}: {}", path.string(), last_error().message());
  }
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(bytes)));
  file.commit();
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code ignored;
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(ignored)) {
      files.push_back(entry->path());
    } else if (const fs::directory_iterator opened(entry->path(), ignored); ignored) {
      // It can't be listed, so it fails as a file does, without ending the search.
      entry.disable_recursion_pending();
      files.push_back(entry->path());
    }
  }
  if (error) fail(ErrorKind::File, "can't read {}: {}", folder.string(), error.message());
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace dunnock::cli
