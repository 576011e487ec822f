#pragma once

#include <fstream>
#include <iterator>
#include <string>
#include <system_error>

#include "armnn/Exceptions.hpp"

// Before C++17 the program supplies ghc::filesystem, as it always does with Arm NN.
#if __cplusplus >= 201703L
#include <filesystem>
namespace fs = std::filesystem;
#else
#include <ghc/filesystem.hpp>
namespace fs = ghc::filesystem;
#endif

namespace armnnUtils {
namespace Filesystem {

using FileContents = std::string;

/// A path in the temporary folder. A file that is there already is removed.
inline fs::path NamedTempFile(const char* name) {
  fs::path path = fs::temp_directory_path() / name;
  fs::remove(path);
  return path;
}

inline void RemoveDirectoryAndContents(const std::string& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (error) throw armnn::RuntimeException("can't remove " + path + ": " + error.message());
}

/// Makes an empty folder, at the temporary folder's path followed by `suffix`, such as "/dumps".
/// Returns that path, with a slash at its end.
inline std::string CreateDirectory(const std::string& suffix) {
  if (suffix.find_first_not_of("/.") == std::string::npos) {
    throw armnn::InvalidArgumentException("the temporary folder itself can't be emptied");
  }
  const std::string path = fs::temp_directory_path().string() + suffix;
  RemoveDirectoryAndContents(path);
  std::error_code error;
  fs::create_directory(path, error);
  if (error) throw armnn::RuntimeException("can't make " + path + ": " + error.message());
  return path + '/';
}

inline FileContents ReadFileContentsIntoString(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw armnn::RuntimeException("can't read " + path);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

}  // namespace Filesystem
}  // namespace armnnUtils
