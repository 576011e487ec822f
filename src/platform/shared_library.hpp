#pragma once

#include <filesystem>
#include <string>

namespace dunnock::platform {

/// It is never closed, as it may leave threads running.
class SharedLibrary {
 public:
  /// When its calls to other libraries are resolved. `Now` finds a missing one at once.
  enum class SymbolLookup { Now, Lazy };

  SharedLibrary(const std::filesystem::path& file, SymbolLookup lookup);

  [[nodiscard]] bool is_open() const { return handle_ != nullptr; }
  /// Null if it isn't open, or doesn't export the name.
  [[nodiscard]] void* find(const char* name) const;

  /// Why this thread's last opening or search has failed.
  static std::string last_error();

 private:
  void* handle_;
};

}  // namespace dunnock::platform
