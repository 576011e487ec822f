#include "media/codecs/recordings.hpp"

#include "media/codecs/decoder.hpp"

namespace dunnock::cli {
namespace {

/// 4 GiB of floats, or 18 hours at 16 kHz.
constexpr std::int64_t kMostSamples = std::int64_t{1} << 30;
constexpr std::string_view kResampling = "resample the recording";

/// It keeps each channel as it is.
Owned<SwrContext> make_resampler(const AVFrame& first, int rate) {
  AVChannelLayout channels{};
  channels.order = AV_CHANNEL_ORDER_UNSPEC;
  channels.nb_channels = first.ch_layout.nb_channels;
  SwrContext* made = nullptr;
  checked(
      swr_alloc_set_opts2(&made, &channels, AV_SAMPLE_FMT_FLT, rate, &channels,
                          static_cast<AVSampleFormat>(first.format), first.sample_rate, 0, nullptr),
      kResampling);
  Owned<SwrContext> resampler = own(made);
  // A windowed sinc that is flat to 95% of the lower rate's Nyquist frequency, and has fallen by
  // 90 dB at 105%. Models do listen to the top of their band.
  checked(av_opt_set_int(made, "filter_size", 128, 0), kResampling);
  checked(av_opt_set_double(made, "cutoff", 1, 0), kResampling);
  checked(swr_init(made), kResampling);
  return resampler;
}

/// Without a frame, it adds what the filter still holds.
void append(Sound& sound, SwrContext* resampler, const AVFrame* frame) {
  const int count = frame != nullptr ? frame->nb_samples : 0;
  const int room = swr_get_out_samples(resampler, count);
  const std::int64_t size = std::ssize(sound.samples);
  if (room < 0 || size + std::int64_t{room} * sound.channels > kMostSamples) {
    fail(ErrorKind::Limit, "the recording has more than {} samples", kMostSamples);
  }
  sound.samples.resize(size + std::int64_t{room} * sound.channels);
  auto* to = reinterpret_cast<std::uint8_t*>(sound.samples.data() + size);
  auto** from = frame != nullptr ? const_cast<const std::uint8_t**>(frame->extended_data) : nullptr;
  const std::int64_t made = checked(swr_convert(resampler, &to, room, from, count), kResampling);
  sound.samples.resize(size + made * sound.channels);
}

/// The samples in each channel that the header promises, or 0.
std::int64_t declared_length(const Demuxer& demuxer, const AVStream& stream, int rate) {
  if (demuxer.format()->kind != ContainerKind::Recording || stream.duration == AV_NOPTS_VALUE ||
      demuxer.container().duration_estimation_method != AVFMT_DURATION_FROM_STREAM) {
    return 0;
  }
  // A lossy codec's count may include what its encoder put before and after the sound.
  constexpr std::int64_t kMostPadding = 4096;
  const AVCodecDescriptor* codec = avcodec_descriptor_get(stream.codecpar->codec_id);
  const std::int64_t slack = (codec->props & AV_CODEC_PROP_LOSSLESS) != 0 ? 0 : kMostPadding;
  return std::max(av_rescale_q(stream.duration, stream.time_base, {1, rate}), slack) - slack;
}

}  // namespace

Sound decode_sound(Demuxer& demuxer, const AVStream& stream, int rate) {
  Decoder decoder(stream, demuxer.format()->name, [&] { return demuxer.next_packet(stream); });
  const Owned<AVFrame> first = decoder.next_frame();
  if (!first) fail(ErrorKind::InvalidInput, "the recording has no samples");
  Sound sound{rate != 0 ? rate : first->sample_rate, first->sample_rate,
              first->ch_layout.nb_channels};
  const Owned<SwrContext> resampler = make_resampler(*first, sound.rate);
  append(sound, resampler.get(), first.get());
  // The declared length isn't trusted: memory grows only with what is really there.
  std::int64_t found = first->nb_samples;
  const std::int64_t declared = declared_length(demuxer, stream, sound.recorded_rate);
  // Taggers write past a FLAC file's last sample, where the decoder would find damage.
  while (found != declared || stream.codecpar->codec_id != AV_CODEC_ID_FLAC) {
    const Owned<AVFrame> frame = decoder.next_frame();
    if (!frame) break;
    if (frame->sample_rate != sound.recorded_rate || frame->format != first->format ||
        frame->ch_layout.nb_channels != sound.channels) {
      unsupported("the recording's rate or channels change after {:.2f} s; convert it to one form",
                  static_cast<double>(found) / sound.recorded_rate);
    }
    append(sound, resampler.get(), frame.get());
    found += frame->nb_samples;
  }
  if (found < declared) {
    fail(ErrorKind::InvalidInput, "the {} file is truncated: expected {} samples, found {}",
         demuxer.format()->name, declared, found);
  }
  append(sound, resampler.get(), nullptr);
  if (sound.samples.empty()) {
    fail(ErrorKind::InvalidInput, "the recording has only {} samples, too few to resample", found);
  }
  return sound;
}

}  // namespace dunnock::cli
