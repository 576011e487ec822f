#include "media/media.hpp"

#include "core/errors.hpp"
#include "dunnock/context.hpp"
#include "platform/process.hpp"
#include "platform/shared_library.hpp"

namespace dunnock::cli {
namespace {

const Codecs* load_codecs() {
  using platform::SharedLibrary;
  const std::filesystem::path program = platform::program_path();
  if (program.empty()) {
    fail(ErrorKind::File,
         "photos, recordings and videos need a module that is found from the program's own path, "
         "which can't be read; is /proc mounted?");
  }
  // The module shares this release's types. The dots in its name also tell it from a back end.
  const std::filesystem::path file =
      program.parent_path().parent_path() / text("lib/dunnock/codecs-{}.so", version());
  const void* found = SharedLibrary(file, SharedLibrary::SymbolLookup::Lazy).find("dunnock_codecs");
  if (found == nullptr) {
    fail(ErrorKind::File, "photos, recordings and videos need a module that can't be loaded: {}",
         SharedLibrary::last_error());
  }
  return static_cast<const Codecs*>(found);
}

}  // namespace

const Codecs& codecs() {
  static const Codecs* const loaded = load_codecs();
  return *loaded;
}

}  // namespace dunnock::cli
