#include "platform/plugin_search.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <climits>

#include "dunnock/error.hpp"
#include "platform/process.hpp"

namespace dunnock::platform {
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
  if (*holder->l_name == '\0') {
    // A program. An install whose libraries lie elsewhere has a link at lib/dunnock.
    const fs::path bin = program_path().parent_path();
    if (bin.empty()) return {};
    return {bin.parent_path() / "lib/dunnock"};
  }
  // A library's name may be relative to a working directory that has changed; its origin isn't.
  std::array<char, PATH_MAX> origin{};
  if (dlinfo(holder, RTLD_DI_ORIGIN, origin.data()) != 0) return {};
  std::error_code error;
  const fs::path library =
      fs::canonical(origin.data() / fs::path(holder->l_name).filename(), error);
  // A library that has since been replaced or removed leaves only its folder.
  const fs::path lib = error ? fs::path(origin.data()) : library.parent_path();
  return {lib / "dunnock", lib / "lib/dunnock"};  // The second is for the Python module.
}

}  // namespace

std::vector<fs::path> plugin_search_path(const std::vector<std::string>& named) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (const fs::path& own : own_candidates()) {
    if (folders.empty() && fs::is_directory(own, error)) folders.push_back(own.lexically_normal());
  }
  for (const std::string& folder : named) {
    if (folder.empty()) throw Error(ErrorKind::InvalidArgument, "a plug-in folder's name is empty");
    fs::path path = fs::absolute(folder, error);
    if (!error) folders.push_back(std::move(path));
  }
  return folders;
}

bool is_plugin_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_';
  });
}

std::map<std::string, fs::path> find_plugins(const std::vector<std::string>& folders) {
  std::map<std::string, fs::path> plugins;
  for (const fs::path& folder : plugin_search_path(folders)) {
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

}  // namespace dunnock::platform
