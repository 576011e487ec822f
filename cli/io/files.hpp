#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace dunnock::cli {

/// A file that is open for reading, in any order. What comes through a pipe is kept in memory.
class InputFile {
 public:
  /// Throws for a Git LFS pointer too.
  explicit InputFile(std::filesystem::path path);

  [[nodiscard]] int descriptor() const { return file_.number; }
  [[nodiscard]] std::int64_t size() const { return size_; }

  /// Up to `count` bytes from the start.
  [[nodiscard]] std::string head(std::int64_t count) const;
  /// Throws ErrorKind::Limit if the file is too large to be read whole.
  void require_small() const;
  [[nodiscard]] std::string all() const;

 private:
  struct Descriptor {
    explicit Descriptor(int opened) : number(opened) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    int number;
  };

  /// Throws unless the system call succeeded.
  void require(bool succeeded) const;
  void copy_to_memory();

  std::filesystem::path path_;
  Descriptor file_;
  std::int64_t size_ = 0;
};

/// All of a file or a pipe.
std::string read_file(const std::filesystem::path& path);

/// Replaces the file in one step, so that a failure leaves what was there whole. A device or a pipe
/// is simply written to.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Whether the path ends in one of these, in either case.
bool has_extension(const std::filesystem::path& path, std::initializer_list<const char*> any);

/// The files in a folder and in those within it, in order of name, but for hidden ones. Links are
/// followed, each real folder is listed once, and one that is passed over gets a note.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& folder);

}  // namespace dunnock::cli
