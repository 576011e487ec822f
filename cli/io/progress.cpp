#include "io/progress.hpp"

#include <unistd.h>

#include <cstdio>

#include "io/console.hpp"

namespace dunnock::cli {

Progress::Progress(std::size_t total, std::string what)
    : total_(total), what_(std::move(what)), terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(std::size_t done) {
  constexpr std::size_t kWidth = 30;
  const std::size_t tenths = 10 * done / total_;
  if (!terminal_ && tenths == tenths_) return;
  tenths_ = tenths;
  const std::string bar =
      fmt::format("[{:<{}}] {}/{}{}, {}%", std::string(kWidth * done / total_, '#'), kWidth, done,
                  total_, what_, 100 * done / total_);
  std::fprintf(stderr, terminal_ && done < total_ ? "%s" : "%s\n", bar.c_str());
}

void Progress::hide() const {
  if (terminal_) std::fputs("\r\x1b[K", stderr);
}

}  // namespace dunnock::cli
