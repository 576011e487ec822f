#include "backends/opencl/cache.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "core/errors.hpp"
#include "core/file.hpp"

namespace dunnock::opencl {
namespace {

// A file is a digest of the rest, then the whole key, then the value.
constexpr size_t kDigestSize = 16;

std::string digest(std::string_view bytes) {
  return text("{:016x}", std::hash<std::string_view>{}(bytes));
}

std::filesystem::path default_folder() {
  if (const char* folder = secure_getenv("DUNNOCK_CACHE")) return folder;
  const auto under = [](const char* variable, const char* rest) {
    const char* folder = secure_getenv(variable);
    return folder != nullptr && folder[0] == '/' ? std::string(folder) + rest : std::string();
  };
  const std::string named = under("XDG_CACHE_HOME", "/dunnock");
  return named.empty() ? under("HOME", "/.cache/dunnock") : named;
}

}  // namespace

DiskCache::DiskCache(const std::optional<std::string>& folder)
    : folder_(folder ? std::filesystem::path(*folder) : default_folder()) {}

std::filesystem::path DiskCache::path_of(std::string_view kind, std::string_view key) const {
  return folder_ / text("{}.{}", digest(key), kind);
}

std::optional<std::string> DiskCache::find(std::string_view kind, std::string_view key) const {
  if (!is_enabled()) return std::nullopt;
  try {
    const FileBytes file(path_of(kind, key));
    const std::string_view all(reinterpret_cast<const char*>(file.bytes().data()),
                               file.bytes().size());
    const std::string_view rest = all.substr(std::min(kDigestSize, all.size()));
    if (!all.starts_with(digest(rest)) || !rest.starts_with(key)) return std::nullopt;
    return std::string(rest.substr(key.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::store(std::string_view kind, std::string_view key, std::string_view value) const {
  if (!is_enabled()) return;
  std::string contents = std::string(key).append(value);
  contents.insert(0, digest(contents));
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  const std::string path = path_of(kind, key);
  std::string unfinished = path + ".XXXXXX";
  const int file = mkstemp(unfinished.data());
  if (file < 0) return;
  const bool written = write(file, contents.data(), contents.size()) == std::ssize(contents);
  if (close(file) != 0 || !written || std::rename(unfinished.c_str(), path.c_str()) != 0) {
    std::filesystem::remove(unfinished, ignored);
  }
}

}  // namespace dunnock::opencl
