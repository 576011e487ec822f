#pragma once

// A .dnk file as a list of checksummed sections. docs/compiled.md has the layout.

#include <array>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/memory.hpp"
#include "core/thread_pool.hpp"

namespace dunnock::compiled {

using Kind = std::array<char, 4>;
inline constexpr Kind kPortableGraph{'G', 'R', 'P', 'H'};
inline constexpr Kind kCacheKey{'C', 'K', 'E', 'Y'};
inline constexpr Kind kCachedGraph{'C', 'G', 'R', 'P'};
inline constexpr Kind kData{'D', 'A', 'T', 'A'};

/// An entry of the file's table, as it is stored.
struct Section {
  Kind kind{};
  uint32_t reserved = 0;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint64_t checksum = 0;
};

/// An open file, whose table is sound. Damage is ErrorKind::InvalidModel.
class File {
 public:
  /// Nothing if it isn't a .dnk file, or can't be opened. With `map`, data stays where it lies.
  static std::optional<File> open(const std::filesystem::path& path, bool map = false);
  /// The bytes must outlive the File, but not what is read from it.
  static std::optional<File> open(std::span<const std::byte> bytes);

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] bool has(Kind kind) const;
  /// A checked copy of the first section of this kind.
  [[nodiscard]] Buffer read(Kind kind) const;
  /// Checked data sections, by their ascending numbers. They must not be written to.
  [[nodiscard]] std::vector<Buffer> read_data(std::span<const uint32_t> numbers, Team& team) const;

 private:
  File() = default;

  [[nodiscard]] bool is_compiled() const;
  void read_table();
  void copy(uint64_t offset, std::span<std::byte> to) const;
  void copy_section(size_t number, std::byte* to) const;
  void require_checksum(size_t number, uint64_t found) const;

  /// The file is read through this, or else from `bytes_`.
  std::shared_ptr<const int> descriptor_;
  const std::byte* bytes_ = nullptr;
  std::shared_ptr<std::byte> mapping_;
  int64_t size_ = 0;
  std::vector<Section> sections_;
};

/// Lays out a file, without a copy of its sections.
class FileLayout {
 public:
  /// Returns the section's number, which is an earlier one's if that is the same. The bytes must
  /// outlive the layout.
  uint32_t add(Kind kind, std::span<const std::byte> bytes);
  /// The file is these, one after another. They are valid until the layout changes.
  std::vector<std::span<const std::byte>> pieces();

 private:
  std::vector<Section> sections_;
  std::vector<std::span<const std::byte>> contents_;
  std::multimap<uint64_t, uint32_t> by_checksum_;
  std::vector<std::byte> front_;
};

/// Read-only zeros, which take no memory.
Buffer virtual_zeros(int64_t size);

/// For fuzzers and tests: makes the checksums suit the bytes, as far as the table can be followed.
void repair_checksums(std::span<std::byte> file);

}  // namespace dunnock::compiled
