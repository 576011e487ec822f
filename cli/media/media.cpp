#include "media/media.hpp"

#include <dlfcn.h>

#include "core/errors.hpp"
#include "dunnock/context.hpp"

namespace dunnock::cli {
namespace {

const Codecs* load_codecs() {
  // The module shares this release's types. The dots in its name also tell it from a back end.
  const std::filesystem::path file =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() /
      text("lib/dunnock/codecs-{}.so", version());
  void* module = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const void* found = module != nullptr ? dlsym(module, "dunnock_codecs") : nullptr;
  if (found == nullptr) {
    fail(ErrorKind::File, "photos, recordings and videos need a module that can't be loaded: {}",
         dlerror());
  }
  return static_cast<const Codecs*>(found);
}

}  // namespace

const Codecs& codecs() {
  static const Codecs* const loaded = load_codecs();
  return *loaded;
}

}  // namespace dunnock::cli
