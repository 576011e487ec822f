#include "platform/shared_library.hpp"

#include <dlfcn.h>

namespace dunnock::platform {

SharedLibrary::SharedLibrary(const std::filesystem::path& file, SymbolLookup lookup)
    : handle_(dlopen(file.c_str(),
                     (lookup == SymbolLookup::Now ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL)) {}

void* SharedLibrary::find(const char* name) const {
  return is_open() ? dlsym(handle_, name) : nullptr;
}

std::string SharedLibrary::last_error() {
  const char* message = dlerror();
  return message != nullptr ? message : "";
}

}  // namespace dunnock::platform
