#include "media/codecs/demuxer.hpp"

#include "media/codecs/truncation.hpp"

namespace dunnock::cli {
namespace {

/// FFmpeg's others include playlists and scripts, which name further files. tools/build-codecs
/// has this list too.
constexpr ContainerFormat kFormats[] = {
    {"jpeg_pipe", "JPEG", ContainerKind::Photo},
    {"png_pipe", "PNG", ContainerKind::Photo},
    {"bmp_pipe", "BMP", ContainerKind::Photo},
    {"webp_pipe", "WebP", ContainerKind::Photo},
    {"tiff_pipe", "TIFF", ContainerKind::Photo},
    {"ppm_pipe", "PPM", ContainerKind::Photo},
    {"pgm_pipe", "PGM", ContainerKind::Photo},
    {"pbm_pipe", "PBM", ContainerKind::Photo},
    {"pam_pipe", "PAM", ContainerKind::Photo},
    {"wav", "WAV", ContainerKind::Recording},
    {"w64", "Wave64", ContainerKind::Recording},
    {"aiff", "AIFF", ContainerKind::Recording},
    {"au", "AU", ContainerKind::Recording},
    {"caf", "CAF"},
    {"flac", "FLAC", ContainerKind::Recording},
    {"mp3", "MP3", ContainerKind::Recording},
    {"aac", "AAC"},
    {"ogg", "Ogg"},
    {"gif", "GIF"},
    {"apng", "animated PNG"},
    {"mov,mp4,m4a,3gp,3g2,mj2", "MP4"},
    {"matroska,webm", "Matroska or WebM"},
    {"avi", "AVI"},
    {"mpegts", "MPEG-TS"},
    {"mjpeg", "Motion JPEG"},
    {"yuv4mpegpipe", "Y4M"},
};

/// Below this, as much as any bytes can score by chance.
constexpr int kLeastScore = 5;

int open_nothing(AVFormatContext* /*container*/, AVIOContext** /*opened*/, const char* /*address*/,
                 int /*flags*/, AVDictionary** /*options*/) {
  return AVERROR(EPERM);
}

}  // namespace

Demuxer::Demuxer(OpenFile file, const char* name)
    : file_(file), bytes_(byte_stream(this, read, nullptr, seek)) {
  int score = AVPROBE_SCORE_MAX;
  if (file.read(0, 3) == "\xff\xd8\xff") {
    // Phones append further pictures and clips to a JPEG, which mislead FFmpeg's probe. Only its
    // name tells such a photo from a stream of them.
    input_ = av_find_input_format(av_match_ext(name, "mjpeg,mjpg") != 0 ? "mjpeg" : "jpeg_pipe");
  } else {
    score = av_probe_input_buffer2(bytes_.get(), &input_, "", nullptr, 0, 0);
  }
  if (input_ == nullptr || score < kLeastScore) return;
  for (const ContainerFormat& format : kFormats) {
    if (format.demuxer == input_->name) format_ = &format;
  }
  if (format_ == nullptr && score > AVPROBE_SCORE_RETRY) {
    unsupported("its format, {}, isn't read; convert it to one such as PNG, WAV or MP4",
                input_->long_name != nullptr ? input_->long_name : input_->name);
  }
}

void Demuxer::open() {
  AVFormatContext* container = own(avformat_alloc_context()).release();
  container->pb = bytes_.get();
  container->io_open = open_nothing;
  complaints() = {};
  // It frees the container if it fails.
  const int opened = avformat_open_input(&container, "", input_, nullptr);
  if (opened < 0) refuse_unread(format_->name, opened);
  container_.reset(container);
  require_whole(file_, *container, format_->name);
  if (format_->kind == ContainerKind::Photo) return;

  // Errors up to here were in tags, or else fatal.
  container->opaque = &damage_;
  open_ended_ = format_->demuxer == "wav" && file_.read(0, 4) == "RIFF";
  complaints() = {};
  const int found = avformat_find_stream_info(container, nullptr);
  if (found < 0) refuse_unread(format_->name, found);
}

Owned<AVPacket> Demuxer::next_packet(const AVStream& stream) {
  Owned<AVPacket> packet = own(av_packet_alloc());
  while (true) {
    complaints() = {};
    const int status = av_read_frame(container_.get(), packet.get());
    if (!damage_.empty()) refuse_damaged(format_->name, damage_);
    if (bytes_->error < 0) refuse_unread(format_->name, bytes_->error);
    if (status == AVERROR_EOF) return nullptr;
    if (status < 0) refuse_unread(format_->name, status);
    if ((packet->flags & AV_PKT_FLAG_CORRUPT) != 0 && !open_ended_) {
      refuse_damaged(format_->name, "a packet is incomplete");
    }
    if (packet->stream_index == stream.index && packet->size > 0) return packet;
    av_packet_unref(packet.get());
  }
}

int Demuxer::read(void* self, std::uint8_t* to, int size) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  if (demuxer.position_ >= demuxer.file_.size) return AVERROR_EOF;
  const ssize_t count = pread(demuxer.file_.descriptor, to, size, demuxer.position_);
  if (count <= 0) return count == 0 ? AVERROR_EOF : AVERROR(errno);
  demuxer.position_ += count;
  return static_cast<int>(count);
}

// FFmpeg asks only for the size, or for a place counted from the start.
std::int64_t Demuxer::seek(void* self, std::int64_t offset, int whence) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.file_.size;
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  return demuxer.position_ = offset;
}

}  // namespace dunnock::cli
