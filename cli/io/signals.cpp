#include "io/signals.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <string>

#include "core/atomic_file.hpp"
#include "platform/process.hpp"

namespace dunnock::cli {
namespace {

/// Far above what the command holds open.
constexpr int kMostDescriptors = 1024;

/// Made beforehand, as a handler may not allocate.
const std::string kDraftMark = '/' + AtomicFile::draft_prefix();

/// A draft is open for as long as it has its name, so the descriptors lead to them all, whichever
/// part of the engine is writing.
void remove_drafts_and_end(int signal) {
  for (int descriptor = 0; descriptor < kMostDescriptors; ++descriptor) {
    std::array<char, PATH_MAX + 1> path{};
    if (platform::path_of_descriptor(descriptor, path).find(kDraftMark) != std::string_view::npos) {
      unlink(path.data());
    }
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    // One that was to be ignored, as under nohup, still is.
    if (std::signal(signal, remove_drafts_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace dunnock::cli
