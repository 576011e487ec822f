#pragma once

#include <string>

#include "commands/arguments.hpp"
#include "dunnock/network.hpp"
#include "media/sound.hpp"

namespace dunnock::cli {

/// A recording, as a series of tensors for one input.
class SoundInput {
 public:
  /// Throws unless the port can take the sound, at its rate.
  SoundInput(Sound sound, const Port& port, const Windowing& asked);

  /// As many as cover the recording.
  [[nodiscard]] std::int64_t windows() const;
  /// It is silent past the end of the recording.
  [[nodiscard]] Tensor window(std::int64_t index) const;
  /// In seconds. The end is never past the recording's.
  [[nodiscard]] double start(std::int64_t index) const;
  [[nodiscard]] double end(std::int64_t index) const;
  /// The rate, channels and windows, in words.
  [[nodiscard]] std::string choices() const;

 private:
  Sound sound_;
  /// With a static shape.
  TensorInfo info_;
  std::int64_t length_ = 0;
  /// Whether neither the model nor the user said that it takes sound, by giving a rate.
  bool guessed_ = false;
  std::int64_t window_ = 0;
  std::int64_t hop_ = 0;
  std::int64_t channels_ = 0;
  bool channels_first_ = false;
};

}  // namespace dunnock::cli
