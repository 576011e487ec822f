#include "media/codecs/reader.hpp"

#include <tuple>
#include <utility>

#include "media/codecs/decoder.hpp"
#include "media/codecs/demuxer.hpp"
#include "media/codecs/photos.hpp"
#include "media/codecs/pixels.hpp"
#include "media/codecs/recordings.hpp"

namespace dunnock::cli {
namespace {

/// FFmpeg's own, for a stream that gives no times.
constexpr double kDefaultFrameRate = 25;

/// The stream of this type that a player would take, or null. Covers and thumbnails don't count.
AVStream* main_stream(const AVFormatContext& container, AVMediaType type) {
  const auto merit = [](const AVStream& stream) {
    return std::tuple(stream.nb_frames != 1, (stream.disposition & AV_DISPOSITION_DEFAULT) != 0,
                      std::int64_t{stream.codecpar->width} * stream.codecpar->height);
  };
  AVStream* best = nullptr;
  for (unsigned index = 0; index < container.nb_streams; ++index) {
    AVStream* stream = container.streams[index];
    if (stream->codecpar->codec_type != type) continue;
    if ((stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0) continue;
    if (best == nullptr || merit(*stream) > merit(*best)) best = stream;
  }
  return best;
}

Orientation orientation_of(const AVFrame& picture, [[maybe_unused]] const AVStream& stream) {
  const AVFrameSideData* own = av_frame_get_side_data(&picture, AV_FRAME_DATA_DISPLAYMATRIX);
  const std::uint8_t* matrix = own != nullptr ? own->data : nullptr;
#if LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 31, 0)
  // Later releases give each frame its stream's matrix.
  if (own == nullptr) matrix = av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
#endif
  return matrix != nullptr ? orientation_of_matrix(reinterpret_cast<const std::int32_t*>(matrix))
                           : Orientation{};
}

class MediaReader final : public MediaFile {
 public:
  MediaReader(OpenFile file, std::unique_ptr<Demuxer> demuxer) : demuxer_(std::move(demuxer)) {
    const ContainerFormat& format = *demuxer_->format();
    if (format.demuxer.starts_with("mov")) photo_ = decode_heif(file);
    if (!photo_) demuxer_->open();
    if (format.kind == ContainerKind::Photo) {
      photo_ = decode_photo(file, *demuxer_->container().streams[0], format.name);
    }
    contents_.pictures = photo_.has_value();
    if (photo_) return;

    pictures_ = main_stream(demuxer_->container(), AVMEDIA_TYPE_VIDEO);
    sound_ = main_stream(demuxer_->container(), AVMEDIA_TYPE_AUDIO);
    contents_ = {pictures_ != nullptr, sound_ != nullptr};
    if (pictures_ == nullptr && sound_ == nullptr) {
      refuse_damaged(format.name, "it has no pictures and no sound");
    }
    if (pictures_ == nullptr || (format.demuxer == "gif" && pictures_->nb_frames == 1)) return;
    const AVRational rate = av_guess_frame_rate(&demuxer_->container(), pictures_, nullptr);
    contents_.frame_rate = rate.num > 0 && rate.den > 0 ? av_q2d(rate) : kDefaultFrameRate;
  }

  [[nodiscard]] MediaContents contents() const override { return contents_; }

  std::optional<VideoFrame> next_frame() override {
    if (photo_) return VideoFrame{*std::exchange(photo_, std::nullopt)};
    if (pictures_ == nullptr) return std::nullopt;
    const std::string_view format = demuxer_->format()->name;
    if (!decoder_) {
      decoder_.emplace(*pictures_, format, [this] { return demuxer_->next_packet(*pictures_); });
    }
    const Owned<AVFrame> picture = decoder_->next_frame();
    if (!picture) {
      if (!last_time_) refuse_damaged(format, "it has no frames");
      return std::nullopt;
    }
    const AVRational aspect =
        av_guess_sample_aspect_ratio(&demuxer_->container(), pictures_, picture.get());
    const Presentation presentation{.orientation = orientation_of(*picture, *pictures_),
                                    .pixel_aspect = aspect.num > 0 ? av_q2d(aspect) : 1};
    return VideoFrame{shown(*picture, presentation, scaler_), time_of(*picture)};
  }

  Sound read_sound(int rate) override { return decode_sound(*demuxer_, *sound_, rate); }

 private:
  double time_of(const AVFrame& picture) {
    // A frame that has no time of its own follows the last.
    double time =
        last_time_ && contents_.frame_rate > 0 ? *last_time_ + 1 / contents_.frame_rate : 0;
    if (picture.best_effort_timestamp != AV_NOPTS_VALUE) {
      const double stamp =
          static_cast<double>(picture.best_effort_timestamp) * av_q2d(pictures_->time_base);
      if (!origin_) origin_ = stamp - time;
      time = stamp - *origin_;
    }
    last_time_ = time;
    return time;
  }

  std::unique_ptr<Demuxer> demuxer_;
  MediaContents contents_;
  /// A file that is one photo is decoded at once, and has neither stream.
  std::optional<Photo> photo_;
  AVStream* pictures_ = nullptr;
  AVStream* sound_ = nullptr;
  std::optional<Decoder> decoder_;
  Scaler scaler_;
  std::optional<double> origin_;
  std::optional<double> last_time_;
};

}  // namespace

std::unique_ptr<MediaFile> open_media(int descriptor, std::int64_t size, const char* name) {
  capture_log();
  const OpenFile file{descriptor, size};
  auto demuxer = std::make_unique<Demuxer>(file, name);
  if (demuxer->format() == nullptr) return nullptr;
  return std::make_unique<MediaReader>(file, std::move(demuxer));
}

}  // namespace dunnock::cli
