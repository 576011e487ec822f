#pragma once

#include <string>

#include "commands/arguments.hpp"
#include "dunnock/network.hpp"
#include "media/sound.hpp"

namespace dunnock::cli {

/// A dimension up to this, as in 7.1 sound, may be one of channels.
inline constexpr std::int64_t kMostChannels = 8;

/// The samples a second that the user or else the model gives for the port, or 0.
int rate_of(const Port& port, const Windowing& asked);

/// Throws if neither does.
void require_rate(const Port& port, const Windowing& asked);

/// A recording, as a series of tensors for one input.
class SoundInput {
 public:
  /// Throws unless the port has a type and a shape for the sound.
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
  std::int64_t window_ = 0;
  std::int64_t hop_ = 0;
  std::int64_t channels_ = 0;
  bool channels_first_ = false;
};

}  // namespace dunnock::cli
