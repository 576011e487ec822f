#pragma once

#include <string_view>

#include "core/errors.hpp"

namespace dunnock {

/// Git LFS keeps its pointers shorter than this.
inline constexpr int kLfsPointerBytes = 1024;

/// Throws if these, all of a file's bytes, are what a clone without Git LFS has in a large file's
/// place.
inline void require_no_lfs_pointer(std::string_view bytes, std::string_view name, ErrorKind kind) {
  if (bytes.size() < kLfsPointerBytes && bytes.starts_with("version ") &&
      bytes.find("\noid sha256:") != std::string_view::npos) {
    fail(kind,
         "{} is a Git LFS pointer, not the file that it stands for; run 'git lfs pull' in its "
         "repository, or download the file itself",
         name);
  }
}

}  // namespace dunnock
