#pragma once

#include <cstddef>

namespace dunnock::cli {

/// A progress bar on standard error. A terminal has it redrawn, and a log gets a line for each
/// tenth.
class Progress {
 public:
  explicit Progress(std::size_t total);

  void show(std::size_t done);
  /// Takes the bar off a terminal, so that something else can be written there.
  void hide() const;

 private:
  std::size_t total_;
  bool terminal_;
  std::size_t tenths_ = 0;
};

}  // namespace dunnock::cli
