#pragma once

#include "media/codecs/bytes.hpp"
#include "media/codecs/ffmpeg.hpp"

namespace dunnock::cli {

enum class ContainerKind {
  Photo,      ///< The whole file is one packet.
  Recording,  ///< Any length that its header declares is that of its samples.
  Other,
};

/// A container that is read.
struct ContainerFormat {
  std::string_view demuxer{};
  std::string_view name{};
  ContainerKind kind = ContainerKind::Other;
};

/// FFmpeg's view of one file, with no way to any other file or to the network.
class Demuxer {
 public:
  /// Recognises the format by the contents. Throws for one that is known and isn't read.
  Demuxer(OpenFile file, const char* name);
  Demuxer(const Demuxer&) = delete;
  Demuxer& operator=(const Demuxer&) = delete;

  /// Null if the file wasn't recognised, in which case there is no more to call.
  [[nodiscard]] const ContainerFormat* format() const { return format_; }

  /// Reads the header, and finds the streams.
  void open();
  [[nodiscard]] AVFormatContext& container() const { return *container_; }

  /// The stream's next packet, or null after its last.
  Owned<AVPacket> next_packet(const AVStream& stream);

 private:
  static int read(void* self, std::uint8_t* to, int size);
  static std::int64_t seek(void* self, std::int64_t offset, int whence);

  OpenFile file_;
  std::int64_t position_ = 0;
  const ContainerFormat* format_ = nullptr;
  const AVInputFormat* input_ = nullptr;
  /// The first error that the container logged after its header.
  std::string damage_;
  /// Whether a short last packet is in order, as the header needn't say where the data end.
  bool open_ended_ = false;
  Owned<AVIOContext> bytes_;
  Owned<AVFormatContext> container_;
};

}  // namespace dunnock::cli
