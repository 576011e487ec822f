#include "runtime/plugin_files.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>

#include "core/errors.hpp"
#include "runtime/plugin_adapter.hpp"

namespace dunnock::runtime {
namespace {

namespace fs = std::filesystem;

/// The folders where the install may keep its plug-ins, as seen from the file that holds this code.
std::vector<fs::path> own_candidates() {
  Dl_info info{};
  link_map* holder = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&own_candidates), &info, reinterpret_cast<void**>(&holder),
              RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  std::error_code error;
  if (*holder->l_name == '\0') {
    // A program. An install whose libraries lie elsewhere has a link at lib/dunnock.
    const fs::path bin = fs::canonical("/proc/self/exe", error).parent_path();
    if (error) return {};
    return {bin.parent_path() / "lib/dunnock"};
  }
  // A library's name may be relative to a working directory that has changed; its origin isn't.
  std::array<char, PATH_MAX> origin{};
  if (dlinfo(holder, RTLD_DI_ORIGIN, origin.data()) != 0) return {};
  const fs::path library =
      fs::canonical(origin.data() / fs::path(holder->l_name).filename(), error);
  // A library that has since been replaced or removed leaves only its folder.
  const fs::path lib = error ? fs::path(origin.data()) : library.parent_path();
  return {lib / "dunnock", lib / "lib/dunnock"};  // The second is for the Python module.
}

/// Absolute, since dlopen would search the system's folders for a bare file name.
std::vector<fs::path> search_path(const std::vector<std::string>& named) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (const fs::path& own : own_candidates()) {
    if (folders.empty() && fs::is_directory(own, error)) folders.push_back(own.lexically_normal());
  }
  for (const std::string& folder : named) {
    if (folder.empty()) fail(ErrorKind::InvalidArgument, "a plug-in folder's name is empty");
    fs::path path = fs::absolute(folder, error);
    if (!error) folders.push_back(std::move(path));
  }
  return folders;
}

void* open_library(const fs::path& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorKind::Backend, "its plug-in can't be loaded: {}", dlerror());
  return library;
}

template <typename Function>
Function* entry_point(void* library, const char* name, const fs::path& file) {
  void* entry = dlsym(library, name);
  if (entry == nullptr) {
    fail(ErrorKind::Backend, "{} isn't a Dunnock plug-in: it doesn't export {}", file.string(),
         name);
  }
  return reinterpret_cast<Function*>(entry);
}

}  // namespace

bool is_plugin_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_';
  });
}

std::map<std::string, fs::path> find_plugins(const std::vector<std::string>& folders) {
  std::map<std::string, fs::path> plugins;
  for (const fs::path& folder : search_path(folders)) {
    std::vector<fs::path> files;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code ignored;
      if (entry->path().extension() == ".so" && entry->is_regular_file(ignored)) {
        files.push_back(entry->path());
      }
    }
    std::ranges::sort(files);
    for (const fs::path& file : files) {
      std::string name = file.stem();
      if (name.starts_with("lib")) name.erase(0, 3);
      if (is_plugin_name(name)) plugins.emplace(name, file);
    }
  }
  return plugins;
}

std::shared_ptr<const plugin::Backend> open_plugin(const fs::path& file, const Options& options) {
  void* library = open_library(file);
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
  for (const fs::path& folder : search_path(options.plugin_folders)) {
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
