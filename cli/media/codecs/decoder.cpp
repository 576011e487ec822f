#include "media/codecs/decoder.hpp"

namespace dunnock::cli {

Decoder::Decoder(const AVStream& stream, std::string_view format,
                 std::function<Owned<AVPacket>()> next_packet)
    : format_(format), next_packet_(std::move(next_packet)) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* codec = avcodec_find_decoder(id);
  if (codec == nullptr) {
    unsupported("the {} file's codec is {}, which this build of FFmpeg {} can't read; convert it",
                format, avcodec_get_name(id), av_version_info());
  }
  codec_ = own(avcodec_alloc_context3(codec));
  checked(avcodec_parameters_to_context(codec_.get(), stream.codecpar), "start the decoder");
  codec_->pkt_timebase = stream.time_base;
  codec_->max_pixels = kMostPixels;
  codec_->thread_count = 1;
  // Well-known MP3 encoders write wrong checksums. The TIFF decoder would stop at harmless tags
  // too, so its log tells of damage instead.
  if (id != AV_CODEC_ID_MP3) codec_->err_recognition |= AV_EF_CRCCHECK;
  if (id != AV_CODEC_ID_TIFF) codec_->err_recognition |= AV_EF_EXPLODE;
  const int status = avcodec_open2(codec_.get(), codec, nullptr);
  if (status < 0) refuse_unread(format_, status);
}

Owned<AVFrame> Decoder::next_frame() {
  Owned<AVFrame> frame = own(av_frame_alloc());
  complaints() = {};
  while (true) {
    int status = avcodec_receive_frame(codec_.get(), frame.get());
    if (status == AVERROR_EOF) return nullptr;
    if (status >= 0) break;
    if (status == AVERROR(EAGAIN)) {
      const Owned<AVPacket> packet = next_packet_();
      status = avcodec_send_packet(codec_.get(), packet.get());
    }
    if (status < 0) refuse_unread(format_, status);
  }
  if (frame->decode_error_flags != 0 || (frame->flags & AV_FRAME_FLAG_CORRUPT) != 0 ||
      (codec_->codec_id == AV_CODEC_ID_TIFF && !complaints().error.empty())) {
    refuse_unread(format_, AVERROR_INVALIDDATA);
  }
  return frame;
}

}  // namespace dunnock::cli
