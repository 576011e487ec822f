#include "media/codecs/ffmpeg.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstring>

namespace dunnock::cli {
namespace {

void keep_line(void* source, int level, const char* pattern, std::va_list arguments) noexcept {
  if (level > AV_LOG_WARNING) return;
  std::array<char, 256> buffer{};
  std::vsnprintf(buffer.data(), buffer.size(), pattern, arguments);
  std::string_view line = buffer.data();
  line = line.substr(0, line.find_last_not_of(". \n") + 1);
  const bool error = level <= AV_LOG_ERROR;
  std::string& first = error ? complaints().error : complaints().warning;
  if (first.empty()) first = line;
  if (error && source != nullptr && *static_cast<const AVClass**>(source) == avformat_get_class()) {
    auto* damage = static_cast<std::string*>(static_cast<AVFormatContext*>(source)->opaque);
    if (damage != nullptr && damage->empty()) *damage = line;
  }
}

}  // namespace

Owned<AVFrame> blank_picture(AVPixelFormat format, int width, int height) {
  Owned<AVFrame> picture = own(av_frame_alloc());
  picture->format = format;
  picture->width = width;
  picture->height = height;
  checked(av_frame_get_buffer(picture.get(), 0), "hold the picture");
  std::memset(picture->buf[0]->data, 0, picture->buf[0]->size);
  return picture;
}

Complaints& complaints() {
  thread_local Complaints held;
  return held;
}

void capture_log() {
  av_log_set_callback(keep_line);
  complaints() = {};
}

std::string cause_of(int status) {
  if (!complaints().error.empty()) return complaints().error;
  if (!complaints().warning.empty()) return complaints().warning;
  std::array<char, AV_ERROR_MAX_STRING_SIZE> words{};
  av_strerror(status, words.data(), words.size());
  return words.data();
}

int checked(int status, std::string_view what) {
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  if (status < 0) fail(ErrorKind::InvalidInput, "can't {}: {}", what, cause_of(status));
  complaints() = {};
  return status;
}

void refuse_damaged(std::string_view format, std::string_view cause) {
  fail(ErrorKind::InvalidInput, "the {} file is damaged or truncated ({})", format, cause);
}

void refuse_unread(std::string_view format, int status) {
  if (status == AVERROR(ENOMEM)) throw std::bad_alloc();
  const std::string cause = cause_of(status);
  if (cause.starts_with("Picture size")) {
    fail(ErrorKind::Limit, "a picture has at least one pixel, and at most {} ({})", kMostPixels,
         cause);
  }
  // Some decoders give the status of damage for what they lack.
  const auto says = [&](const char* words) { return strcasestr(cause.c_str(), words) != nullptr; };
  if (status == AVERROR_PATCHWELCOME || status == AVERROR(ENOSYS) || says("not supported") ||
      says("unsupported coding") || says("unknown compression")) {
    unsupported("FFmpeg {} can't read this kind of {} file ({}); convert it", av_version_info(),
                format, cause);
  }
  refuse_damaged(format, cause);
}

}  // namespace dunnock::cli
