#include "runtime/plugin_files.hpp"

#include "core/errors.hpp"
#include "platform/plugin_search.hpp"
#include "platform/shared_library.hpp"
#include "runtime/plugin_adapter.hpp"

namespace dunnock::runtime {
namespace {

namespace fs = std::filesystem;

using platform::SharedLibrary;

SharedLibrary open_library(const fs::path& file) {
  const SharedLibrary library(file, SharedLibrary::SymbolLookup::Now);
  if (!library.is_open()) {
    fail(ErrorKind::Backend, "its plug-in can't be loaded: {}", SharedLibrary::last_error());
  }
  return library;
}

template <typename Function>
Function* entry_point(SharedLibrary library, const char* name, const fs::path& file) {
  void* entry = library.find(name);
  if (entry == nullptr) {
    fail(ErrorKind::Backend, "{} isn't a Dunnock plug-in: it doesn't export {}", file.string(),
         name);
  }
  return reinterpret_cast<Function*>(entry);
}

}  // namespace

std::shared_ptr<const plugin::Backend> open_plugin(const fs::path& file, const Options& options) {
  const SharedLibrary library = open_library(file);
  const char* built_for = entry_point<const char*()>(library, "dunnock_plugin_version", file)();
  if (std::string_view(built_for) != DUNNOCK_PLUGIN_VERSION) {
    fail(ErrorKind::Backend, "{} was built for Dunnock {}, but this is {}; build it again",
         file.string(), built_for, DUNNOCK_PLUGIN_VERSION);
  }
  auto* make =
      entry_point<plugin::Backend*(const Options*)>(library, "dunnock_plugin_backend", file);
  return std::shared_ptr<const plugin::Backend>(
      call_plugin(file.string(), [&] { return make(&options); }));
}

std::unique_ptr<Backend> open_own_plugin(std::string_view name, const Options& options) {
  const std::string file_name = text("{}-{}.so", name, version());
  std::string searched;
  for (const fs::path& folder : platform::plugin_search_path(options.plugin_folders)) {
    const fs::path file = folder / file_name;
    if (std::error_code error; fs::is_regular_file(file, error)) {
      return std::unique_ptr<Backend>(entry_point<Backend*(const Options&)>(
          open_library(file), "dunnock_open_backend", file)(options));
    }
    searched += text("{}{}", searched.empty() ? "" : " or ", folder.string());
  }
  fail(ErrorKind::Backend, "its plug-in can't be loaded: {} isn't in {}", file_name,
       searched.empty() ? "any plug-in folder" : searched);
}

}  // namespace dunnock::runtime
