#include "files.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "console.hpp"

namespace dunnock::cli {
namespace {

namespace fs = std::filesystem;

/// As much as the engine allows one tensor by default. It also ends the reading of an endless pipe.
constexpr std::size_t kLargestFile = std::size_t{1} << 32;

std::error_code last_error() { return {errno, std::generic_category()}; }

std::error_code write_all(const fs::path& path, const char* mode, std::string_view bytes) {
  std::FILE* file = std::fopen(path.c_str(), mode);
  if (file == nullptr) return last_error();
  std::error_code error;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file) != bytes.size()) error = last_error();
  if (std::fclose(file) != 0 && !error) error = last_error();
  return error;
}

std::error_code replace(const fs::path& path, const fs::file_status& old, std::string_view bytes) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);
  if (error) return error;
  const fs::path draft = target.parent_path() / fmt::format(".dunnock-{}.part", getpid());
  error = write_all(draft, "wbx", bytes);
  if (!error && fs::exists(old)) fs::permissions(draft, old.permissions(), error);
  if (!error) fs::rename(draft, target, error);
  if (error) std::remove(draft.c_str());
  return error;
}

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
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  error = fs::exists(old) && !fs::is_regular_file(old) ? write_all(path, "wb", bytes)
                                                       : replace(path, old, bytes);
  if (error) fail(ErrorKind::File, "can't write {}: {}", path.string(), error.message());
}

}  // namespace dunnock::cli
