#pragma once

// Photos, recordings and videos. The codecs take longer to load than many models do to run, so they
// are a module, built from media/codecs/, that is loaded on first use.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "media/photo.hpp"
#include "media/sound.hpp"

namespace dunnock::cli {

/// Either its pictures or its sound can be read, once. Damage throws when it is reached.
class MediaFile {
 public:
  struct MediaContents {
    /// A recording's cover doesn't count.
    bool pictures = false;
    bool sound = false;
    /// For a video, its usual frames a second. For a photo, 0.
    double frame_rate = 0;
  };

  virtual ~MediaFile() = default;

  [[nodiscard]] virtual MediaContents contents() const = 0;
  /// The next picture as a viewer shows it: upright, and on white where it is transparent. The
  /// first call gives one, or throws.
  virtual std::optional<VideoFrame> next_frame() = 0;
  /// All of the sound, at `rate` samples a second, or if that is 0, at its own.
  virtual Sound read_sound(int rate) = 0;
};

/// Until it has finished, what was at its path stays as it was.
class VideoWriter {
 public:
  virtual ~VideoWriter() = default;

  virtual void add(const Photo& photo, double time) = 0;
  /// After at least one frame.
  virtual void finish() = 0;
};

/// What the module exports, as `dunnock_codecs`.
struct Codecs {
  /// Reads a regular file, through a descriptor that must outlive the result, and opens nothing
  /// else. Null if the file isn't recognised.
  std::unique_ptr<MediaFile> (*open)(int descriptor, std::int64_t size, const char* name);
  std::string (*encode_png)(const Photo& photo);
  std::string (*encode_jpeg)(const Photo& photo);
  /// A PNG whose pixels are `indices` into `palette`, which has 256 RGB colours.
  std::string (*encode_indexed_png)(int width, int height, const std::vector<std::uint8_t>& indices,
                                    std::string_view palette);
  /// The path's extension chooses the format.
  std::unique_ptr<VideoWriter> (*create_video)(const std::filesystem::path& path,
                                               double frame_rate);
};

const Codecs& codecs();

}  // namespace dunnock::cli
