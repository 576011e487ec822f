#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace dunnock::opencl {

/// Bytes on disk, by key. Any number of threads and processes may share a folder. It never fails:
/// an entry that can't be read, is damaged or has another key is missing, and one that can't be
/// written is dropped.
class DiskCache {
 public:
  /// `folder` is as Options::cache_folder.
  explicit DiskCache(const std::optional<std::string>& folder);

  [[nodiscard]] bool is_enabled() const { return !folder_.empty(); }
  [[nodiscard]] std::optional<std::string> find(std::string_view kind, std::string_view key) const;
  void store(std::string_view kind, std::string_view key, std::string_view value) const;

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view kind, std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace dunnock::opencl
