#include "media/codecs/photos.hpp"

#include <libheif/heif.h>

#include <utility>

#include "media/codecs/decoder.hpp"
#include "media/codecs/pixels.hpp"

namespace dunnock::cli {
namespace {

/// Each scan of a progressive JPEG takes a pass over the whole photo, though it may be ten bytes.
void require_few_scans(std::string_view bytes) {
  constexpr int kMostScans = 256;
  // The marker, and the first byte of its length. Coded pixels never hold those.
  constexpr std::string_view kScan("\xff\xda\0", 3);
  int scans = 0;
  for (auto at = bytes.find(kScan); at != std::string_view::npos; at = bytes.find(kScan, at + 1)) {
    if (++scans > kMostScans) fail(ErrorKind::Limit, "the JPEG has over {} scans", kMostScans);
  }
}

Owned<AVPacket> packet_of(std::string_view bytes) {
  Owned<AVPacket> packet = own(av_packet_alloc());
  checked(av_new_packet(packet.get(), static_cast<int>(bytes.size())), "hold the file");
  std::ranges::copy(bytes, packet->data);
  return packet;
}

template <typename Object, typename Release>
std::unique_ptr<Object, Release> released_by(Release release, Object* object) {
  return {object, release};
}

}  // namespace

Photo decode_photo(const OpenFile& file, const AVStream& stream, std::string_view format) {
  const std::string bytes = file.read_photo();
  const AVCodecID codec = stream.codecpar->codec_id;
  if (codec == AV_CODEC_ID_MJPEG) require_few_scans(bytes);
  const bool tiff = codec == AV_CODEC_ID_TIFF;
  if (tiff) require_plain_tiff(bytes);
  constexpr std::uint32_t kAnimated = 2;
  if (codec == AV_CODEC_ID_WEBP && from_offset(bytes, 12).starts_with("VP8X") &&
      (number_at(bytes, 20, 1, false) & kAnimated) != 0) {
    unsupported("an animated WebP isn't read; convert it to GIF or MP4");
  }
  Owned<AVPacket> packet = packet_of(bytes);
  Decoder decoder(stream, format, [&] { return std::exchange(packet, nullptr); });
  const Owned<AVFrame> picture = decoder.next_frame();
  if (!picture) refuse_damaged(format, "it has no picture");
  // A progressive JPEG that was cut short would only be blurred.
  if (complaints().warning.starts_with("EOI missing")) refuse_damaged(format, "it has no end");
  // YCbCr in a TIFF spans all the levels, which FFmpeg doesn't say.
  if (tiff) picture->color_range = AVCOL_RANGE_JPEG;
  const AVFrameSideData* matrix =
      av_frame_get_side_data(picture.get(), AV_FRAME_DATA_DISPLAYMATRIX);
  const Orientation orientation =
      matrix != nullptr ? orientation_of_matrix(reinterpret_cast<const std::int32_t*>(matrix->data))
                        : orientation_of_file(bytes);
  Scaler scaler;
  return shown(*picture, {orientation, tiff ? alpha_of_tiff(bytes) : Alpha::Straight}, scaler);
}

std::optional<Photo> decode_heif(const OpenFile& file) {
  const std::string head = file.read(0, 256);
  const std::string_view type = heif_get_file_mime_type(
      reinterpret_cast<const std::uint8_t*>(head.data()), static_cast<int>(head.size()));
  if (type != "image/heic" && type != "image/heif" && type != "image/avif") return std::nullopt;
  const auto require = [&](const heif_error& error) {
    const char* format = type == "image/avif" ? "AVIF" : "HEIC";
    if (error.code == heif_error_Ok) return;
    if (error.code == heif_error_Memory_allocation_error) {
      fail(ErrorKind::Limit, "the {} photo is too large ({})", format, error.message);
    }
    fail(ErrorKind::InvalidInput,
         "the {} file is damaged or truncated, or of a kind that libheif {} can't read ({})",
         format, heif_get_version(), error.message);
  };

  const std::string bytes = file.read_photo();
  const auto context = released_by(heif_context_free, heif_context_alloc());
  require(heif_context_read_from_memory_without_copy(context.get(), bytes.data(), bytes.size(),
                                                     nullptr));
  heif_image_handle* main = nullptr;
  require(heif_context_get_primary_image_handle(context.get(), &main));
  const auto handle = released_by(heif_image_handle_release, main);
  const std::int64_t width = heif_image_handle_get_width(main);
  const std::int64_t height = heif_image_handle_get_height(main);
  if (width * height > kMostPixels) {
    fail(ErrorKind::Limit, "the photo is {}x{}, which is more than {} pixels", width, height,
         kMostPixels);
  }
  heif_color_profile_nclx* colours = nullptr;
  if (heif_image_handle_get_nclx_color_profile(main, &colours).code == heif_error_Ok) {
    require_standard_range(
        released_by(heif_nclx_color_profile_free, colours)->transfer_characteristics);
  }

  const bool deep = heif_image_handle_get_luma_bits_per_pixel(main) > 8;
  heif_image* decoded = nullptr;
  require(heif_decode_image(
      main, &decoded, heif_colorspace_RGB,
      deep ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RGBA, nullptr));
  const auto image = released_by(heif_image_release, decoded);
  constexpr heif_channel kAll = heif_channel_interleaved;
  int stride = 0;
  const std::uint8_t* data = heif_image_get_plane_readonly(decoded, kAll, &stride);
  const int depth =
      deep ? std::clamp(heif_image_get_bits_per_pixel_range(decoded, kAll), 9, 16) : 8;
  const std::ptrdiff_t size = deep ? 2 : 1;
  const Rgba stored{{data, data + size, data + 2 * size, data + 3 * size},
                    4 * size,
                    stride,
                    heif_image_get_width(decoded, kAll),
                    heif_image_get_height(decoded, kAll),
                    (1U << depth) - 1};
  const bool premultiplied = heif_image_handle_is_premultiplied_alpha(main) != 0;
  return shown(stored, {}, premultiplied ? Alpha::Premultiplied : Alpha::Straight);
}

}  // namespace dunnock::cli
