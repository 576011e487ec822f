#pragma once

#include <cstddef>
#include <string>

namespace dunnock::cli {

/// A progress bar on standard error. A terminal has it redrawn, and a log gets a line for each
/// tenth.
class Progress {
 public:
  /// `what` follows the count.
  explicit Progress(std::size_t total, std::string what = " files");

  void show(std::size_t done);
  /// Takes the bar off a terminal, so that something else can be written there.
  void hide() const;

 private:
  std::size_t total_;
  std::string what_;
  bool terminal_;
  std::size_t tenths_ = 0;
};

}  // namespace dunnock::cli
