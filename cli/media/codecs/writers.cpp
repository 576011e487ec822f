#include "media/codecs/writers.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <span>

#include "core/atomic_file.hpp"
#include "media/codecs/bytes.hpp"
#include "media/codecs/scaler.hpp"

namespace dunnock::cli {
namespace {

constexpr std::string_view kEncoding = "encode the picture";
/// For JPEG and MPEG-4, from 1 to 31. This is about a JPEG quality of 92.
constexpr int kQuantizer = 2 * FF_QP2LAMBDA;

/// `rows` are packed.
Owned<AVFrame> picture_of(AVPixelFormat format, int width, int height,
                          std::span<const std::uint8_t> rows) {
  Owned<AVFrame> picture = blank_picture(format, width, height);
  const std::size_t row_size = rows.size() / height;
  for (std::ptrdiff_t y = 0; y < height; ++y) {
    std::ranges::copy(rows.subspan(y * row_size, row_size),
                      picture->data[0] + y * picture->linesize[0]);
  }
  return picture;
}

Owned<AVFrame> picture_of(const Photo& photo) {
  return picture_of(AV_PIX_FMT_RGB24, photo.width, photo.height, photo.pixels);
}

/// An encoder, yet to be opened, for pictures like this one.
Owned<AVCodecContext> encoder_for(AVCodecID id, const AVFrame& picture) {
  const AVCodec* codec = avcodec_find_encoder(id);
  if (codec == nullptr) unsupported("this build of FFmpeg can't write {}", avcodec_get_name(id));
  Owned<AVCodecContext> encoder = own(avcodec_alloc_context3(codec));
  encoder->width = picture.width;
  encoder->height = picture.height;
  encoder->pix_fmt = format_of(picture);
  encoder->color_range = picture.color_range;
  encoder->colorspace = picture.colorspace;
  encoder->chroma_sample_location = picture.chroma_location;
  // Fine enough for any frame rate, and within MPEG-4's 16 bits. A GIF counts hundredths.
  encoder->time_base = {1, id == AV_CODEC_ID_GIF ? 100 : 60000};
  encoder->flags |= AV_CODEC_FLAG_QSCALE;
  encoder->global_quality = kQuantizer;
  // Each encoder takes the options that it knows.
  av_opt_set(encoder.get(), "pred", "mixed", AV_OPT_SEARCH_CHILDREN);
  av_opt_set(encoder.get(), "preset", "veryfast", AV_OPT_SEARCH_CHILDREN);
  av_opt_set(encoder.get(), "crf", "18", AV_OPT_SEARCH_CHILDREN);
  complaints() = {};
  return encoder;
}

std::string encode_photo(AVCodecID id, AVFrame& picture) {
  capture_log();
  const Owned<AVCodecContext> encoder = encoder_for(id, picture);
  checked(avcodec_open2(encoder.get(), nullptr, nullptr), kEncoding);
  picture.quality = kQuantizer;
  checked(avcodec_send_frame(encoder.get(), &picture), kEncoding);
  checked(avcodec_send_frame(encoder.get(), nullptr), kEncoding);
  const Owned<AVPacket> packet = own(av_packet_alloc());
  checked(avcodec_receive_packet(encoder.get(), packet.get()), kEncoding);
  return {packet->data, packet->data + packet->size};
}

/// The codec is the container's default: H.264 if FFmpeg has x264, and otherwise MPEG-4.
class VideoEncoder final : public VideoWriter {
 public:
  VideoEncoder(const std::filesystem::path& path, double frame_rate)
      : file_(path), frame_rate_(frame_rate) {
    const auto write = [](void* self, auto* data, int size) {
      return static_cast<VideoEncoder*>(self)->guarded([&](AtomicFile& file) {
        file.write(std::as_bytes(std::span(data, size)));
        return size;
      });
    };
    const auto seek = [](void* self, std::int64_t offset, int whence) -> std::int64_t {
      if (whence != SEEK_SET) return AVERROR(ENOSYS);
      return static_cast<VideoEncoder*>(self)->guarded([&](AtomicFile& file) {
        file.seek(offset);
        return offset;
      });
    };
    bytes_ = byte_stream(this, nullptr, write, seek);
    AVFormatContext* container = nullptr;
    require(avformat_alloc_output_context2(&container, nullptr, nullptr, path.c_str()));
    container_ = own(container);
    container->pb = bytes_.get();
  }

  void add(const Photo& photo, double time) override {
    if (!encoder_) start(photo);
    require(av_frame_make_writable(picture_.get()));
    scaler_.scale(*picture_of(photo), *picture_);
    // Times must rise, whatever the source's do.
    picture_->pts = std::max<std::int64_t>(
        std::llround(std::clamp(time, 0.0, 1e9) * encoder_->time_base.den), next_tick_);
    next_tick_ = picture_->pts + 1;
    encode(picture_.get());
  }

  void finish() override {
    encode(nullptr);
    require(av_write_trailer(container_.get()));
    file_.commit();
  }

 private:
  void start(const Photo& first) {
    const AVCodecID id = container_->oformat->video_codec;
    if (id == AV_CODEC_ID_GIF) {
      picture_ = blank_picture(AV_PIX_FMT_RGB8, first.width, first.height);
    } else {
      // Players take only 4:2:0, which needs even sides.
      picture_ =
          blank_picture(AV_PIX_FMT_YUV420P, FFALIGN(first.width, 2), FFALIGN(first.height, 2));
      picture_->color_range = AVCOL_RANGE_MPEG;
      picture_->colorspace = AVCOL_SPC_SMPTE170M;
      picture_->chroma_location = AVCHROMA_LOC_LEFT;
    }
    picture_->quality = kQuantizer;
    encoder_ = encoder_for(id, *picture_);
    encoder_->framerate = av_d2q(frame_rate_, 1 << 16);
    if ((container_->oformat->flags & AVFMT_GLOBALHEADER) != 0) {
      encoder_->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    }
    require(avcodec_open2(encoder_.get(), nullptr, nullptr));
    AVStream* stream = avformat_new_stream(container_.get(), nullptr);
    if (stream == nullptr) throw std::bad_alloc();
    stream->time_base = encoder_->time_base;
    stream->avg_frame_rate = encoder_->framerate;
    require(avcodec_parameters_from_context(stream->codecpar, encoder_.get()));
    require(avformat_write_header(container_.get(), nullptr));
  }

  /// Without a picture, it writes those that the encoder still holds.
  void encode(const AVFrame* picture) {
    require(avcodec_send_frame(encoder_.get(), picture));
    const Owned<AVPacket> packet = own(av_packet_alloc());
    while (true) {
      const int status = avcodec_receive_packet(encoder_.get(), packet.get());
      if (status == AVERROR(EAGAIN) || status == AVERROR_EOF) return;
      require(status);
      packet->duration = av_rescale_q(1, av_inv_q(encoder_->framerate), encoder_->time_base);
      av_packet_rescale_ts(packet.get(), encoder_->time_base, container_->streams[0]->time_base);
      require(av_interleaved_write_frame(container_.get(), packet.get()));
    }
  }

  /// An exception can't pass through FFmpeg, so it waits for `require`.
  template <typename Function>
  std::invoke_result_t<Function, AtomicFile&> guarded(const Function& function) noexcept {
    try {
      return function(file_);
    } catch (...) {
      failure_ = std::current_exception();
      return AVERROR(EIO);
    }
  }

  void require(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    checked(status, "write the video");
  }

  AtomicFile file_;
  double frame_rate_;
  std::exception_ptr failure_;
  Owned<AVIOContext> bytes_;
  Owned<AVFormatContext> container_;
  Owned<AVCodecContext> encoder_;
  Owned<AVFrame> picture_;
  Scaler scaler_;
  std::int64_t next_tick_ = 0;
};

}  // namespace

std::string encode_png(const Photo& photo) {
  return encode_photo(AV_CODEC_ID_PNG, *picture_of(photo));
}

std::string encode_jpeg(const Photo& photo) {
  constexpr int kLongestSide = 65500;
  if (std::max(photo.width, photo.height) > kLongestSide) {
    fail(ErrorKind::Limit, "a JPEG's sides are at most {} pixels; use .png", kLongestSide);
  }
  const Owned<AVFrame> picture = blank_picture(AV_PIX_FMT_YUVJ444P, photo.width, photo.height);
  picture->color_range = AVCOL_RANGE_JPEG;
  Scaler().scale(*picture_of(photo), *picture);
  return encode_photo(AV_CODEC_ID_MJPEG, *picture);
}

std::string encode_indexed_png(int width, int height, const std::vector<std::uint8_t>& indices,
                               std::string_view palette) {
  const Owned<AVFrame> picture = picture_of(AV_PIX_FMT_PAL8, width, height, indices);
  auto* colours = reinterpret_cast<std::uint32_t*>(picture->data[1]);
  for (std::size_t index = 0; index < AVPALETTE_COUNT; ++index) {
    colours[index] = 0xff000000 | number_at(palette, 3 * index, 3, true);
  }
  return encode_photo(AV_CODEC_ID_PNG, *picture);
}

std::unique_ptr<VideoWriter> create_video(const std::filesystem::path& path, double frame_rate) {
  capture_log();
  return std::make_unique<VideoEncoder>(path, frame_rate);
}

}  // namespace dunnock::cli
