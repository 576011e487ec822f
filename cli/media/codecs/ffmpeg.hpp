#pragma once

// FFmpeg's objects as values that free themselves, and its failures as errors.

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>
#include <libswresample/swresample.h>
#include <libswscale/swscale.h>
}

#include <memory>
#include <new>
#include <string>
#include <string_view>

#include "core/errors.hpp"

namespace dunnock::cli {

struct FfmpegDeleter {
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(SwrContext* resampler) const { swr_free(&resampler); }
  void operator()(SwsContext* scaler) const { sws_freeContext(scaler); }
  void operator()(AVIOContext* stream) const {
    av_free(stream->buffer);
    avio_context_free(&stream);
  }
  void operator()(AVFormatContext* container) const {
    if (container->iformat != nullptr) return avformat_close_input(&container);
    avformat_free_context(container);
  }
};

template <typename Object>
using Owned = std::unique_ptr<Object, FfmpegDeleter>;

template <typename Object>
Owned<Object> own(Object* allocated) {
  if (allocated == nullptr) throw std::bad_alloc();
  return Owned<Object>(allocated);
}

/// Bytes that come from `read` or go to `write`, of which one is null. The type of `write` differs
/// between releases.
template <typename Write>
Owned<AVIOContext> byte_stream(void* owner, int (*read)(void*, std::uint8_t*, int), Write write,
                               std::int64_t (*seek)(void*, std::int64_t, int)) {
  constexpr int kBufferSize = 1 << 16;
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kBufferSize));
  if (buffer == nullptr) throw std::bad_alloc();
  return own(
      avio_alloc_context(buffer, kBufferSize, read == nullptr ? 1 : 0, owner, read, write, seek));
}

inline AVPixelFormat format_of(const AVFrame& picture) {
  return static_cast<AVPixelFormat>(picture.format);
}

/// A picture whose bytes are zeros.
Owned<AVFrame> blank_picture(AVPixelFormat format, int width, int height);

/// What FFmpeg has logged on this thread. Its status codes say little, and it passes over some
/// damage with no more than a line in the log.
struct Complaints {
  /// The first of each since they were cleared.
  std::string warning{};
  std::string error{};
};

Complaints& complaints();

/// Sends FFmpeg's log to `complaints`. A container's first error also goes to the string that its
/// `opaque` points to, if any.
void capture_log();

/// Why a call gave this negative status.
std::string cause_of(int status);

/// Gives back a status that isn't negative. Any other is a failure to do `what`.
int checked(int status, std::string_view what);

/// `format` is the name that users know, such as "PNG".
[[noreturn]] void refuse_damaged(std::string_view format, std::string_view cause);
/// For the negative status of a call that was reading such a file.
[[noreturn]] void refuse_unread(std::string_view format, int status);

/// Above any camera's. A small file may claim far more.
inline constexpr std::int64_t kMostPixels = std::int64_t{1} << 28;

}  // namespace dunnock::cli
