#include "media/codecs/pixels.hpp"

#include <algorithm>
#include <cmath>

namespace dunnock::cli {
namespace {

template <typename Level>
void fill(Photo& photo, const Rgba stored, Orientation orientation, Alpha meaning) {
  constexpr bool kDeep = sizeof(Level) > 1;
  const std::uint32_t white = kDeep ? stored.white : 255;
  photo.pixels.resize(std::size_t{3} * photo.width * photo.height);
  if (kDeep) photo.deep.resize(photo.pixels.size());
  std::uint8_t* bytes = photo.pixels.data();
  std::uint16_t* deep = photo.deep.data();
  const auto offset_of = [&](std::ptrdiff_t x, std::ptrdiff_t y) {
    std::ptrdiff_t column = orientation.transposed ? y : x;
    std::ptrdiff_t row = orientation.transposed ? x : y;
    if (orientation.from_right) column = stored.width - 1 - column;
    if (orientation.from_bottom) row = stored.height - 1 - row;
    return row * stored.stride + column * stored.step;
  };
  for (int y = 0, height = photo.height, width = photo.width; y < height; ++y) {
    const std::ptrdiff_t first = offset_of(0, y);
    const std::ptrdiff_t step = offset_of(1, y) - first;
    if (!kDeep && meaning == Alpha::None) {
      // Copies, since a store of a byte might otherwise be taken to change them.
      const auto [red, green, blue, unused] = stored.channels;
      for (std::ptrdiff_t x = 0, offset = first; x < width; ++x, offset += step) {
        *bytes++ = red[offset];
        *bytes++ = green[offset];
        *bytes++ = blue[offset];
      }
      continue;
    }
    for (int x = 0; x < width; ++x) {
      const std::ptrdiff_t offset = first + x * step;
      const auto level_of = [&](int channel) {
        const Level level = *reinterpret_cast<const Level*>(stored.channels[channel] + offset);
        return std::min<std::uint32_t>(level, white);
      };
      const std::uint32_t alpha = meaning == Alpha::None ? white : level_of(3);
      for (int channel = 0; channel < 3; ++channel) {
        std::uint32_t level = level_of(channel);
        if (alpha != white) {
          level = meaning == Alpha::Premultiplied
                      ? std::min(level + white - alpha, white)
                      : white - ((white - level) * alpha + white / 2) / white;
        }
        if constexpr (kDeep) {
          *deep++ = (level * 65535 + white / 2) / white;
          level = (level * 255 + white / 2) / white;
        }
        *bytes++ = level;
      }
    }
  }
}

/// Grey or RGB levels of over 8 bits, exactly. The scaler would take some of them through YUV.
Owned<AVFrame> deep_levels(const AVFrame& picture, const AVPixFmtDescriptor& format) {
  Owned<AVFrame> rgba = blank_picture(AV_PIX_FMT_GBRAP16, picture.width, picture.height);
  const std::uint8_t* planes[] = {picture.data[0], picture.data[1], picture.data[2],
                                  picture.data[3]};
  for (int channel = 0; channel < 4; ++channel) {
    const int component = channel == 3               ? format.nb_components - 1
                          : format.nb_components < 3 ? 0
                                                     : channel;
    const int plane = av_pix_fmt_desc_get(AV_PIX_FMT_GBRAP16)->comp[channel].plane;
    for (int y = 0; y < picture.height; ++y) {
      std::uint8_t* row = rgba->data[plane] + std::ptrdiff_t{y} * rgba->linesize[plane];
      av_read_image_line(reinterpret_cast<std::uint16_t*>(row), planes, picture.linesize, &format,
                         0, y, component, picture.width, 0);
    }
  }
  return rgba;
}

/// The scaler stretches chroma over the picture, which puts it out of place unless each of its
/// samples has all its pixels. So this is a copy that has them, or null if the picture does.
Owned<AVFrame> with_whole_chroma(const AVFrame& picture, const AVPixFmtDescriptor& format) {
  const int width = FFALIGN(picture.width, 1 << format.log2_chroma_w);
  const int height = FFALIGN(picture.height, 1 << format.log2_chroma_h);
  if (width == picture.width && height == picture.height) return nullptr;
  Owned<AVFrame> padded = blank_picture(format_of(picture), width, height);
  checked(av_frame_copy(padded.get(), &picture), "copy the picture");
  checked(av_frame_copy_props(padded.get(), &picture), "copy the picture");
  return padded;
}

void require_known_levels(const AVFrame& picture, const AVPixFmtDescriptor& format) {
  require_standard_range(picture.color_trc);
  if ((format.flags & AV_PIX_FMT_FLAG_FLOAT) != 0) {
    unsupported("its pixels are floats, which have no set level for white; give them as an array");
  }
  if (picture.colorspace == AVCOL_SPC_YCGCO || picture.colorspace > AVCOL_SPC_BT2020_NCL) {
    const char* name = av_color_space_name(picture.colorspace);
    unsupported("its colour matrix, {}, isn't read; convert it to BT.709",
                name != nullptr ? name : "an unknown one");
  }
}

}  // namespace

Photo shown(const Rgba& stored, Orientation orientation, Alpha alpha) {
  Photo photo{orientation.transposed ? stored.height : stored.width,
              orientation.transposed ? stored.width : stored.height};
  (stored.white > 255 ? fill<std::uint16_t> : fill<std::uint8_t>)(photo, stored, orientation,
                                                                  alpha);
  return photo;
}

Photo shown(const AVFrame& picture, const Presentation& presentation, Scaler& scaler) {
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(format_of(picture));
  require_known_levels(picture, format);
  if (picture.width * presentation.pixel_aspect * picture.height > kMostPixels) {
    fail(ErrorKind::Limit, "with square pixels, a frame would have over {}", kMostPixels);
  }
  const auto widened = [&](int width) {
    return std::max(static_cast<int>(std::lround(width * presentation.pixel_aspect)), 1);
  };
  const int depth = format.comp[0].depth;
  const bool yuv = (format.flags & AV_PIX_FMT_FLAG_RGB) == 0 && format.nb_components >= 3;
  Rgba stored{.width = widened(picture.width), .height = picture.height};
  Owned<AVFrame> rgba;
  if (depth > 8 && !yuv && stored.width == picture.width) {
    stored.white = (1U << depth) - 1;
    rgba = deep_levels(picture, format);
  } else {
    const Owned<AVFrame> padded = with_whole_chroma(picture, format);
    const AVFrame& from = padded ? *padded : picture;
    // At 16 bits, the scaler's white is that of 8 bits, shifted. And only when it writes planes
    // does it weigh two rows of chroma by their distances.
    stored.white = depth > 8 ? 255 << 8 : 255;
    rgba = blank_picture(depth > 8 ? AV_PIX_FMT_GBRAP16
                         : yuv     ? AV_PIX_FMT_GBRAP
                                   : AV_PIX_FMT_RGBA,
                         widened(from.width), from.height);
    scaler.scale(from, *rgba);
  }
  const AVComponentDescriptor* layout = av_pix_fmt_desc_get(format_of(*rgba))->comp;
  for (int channel = 0; channel < 4; ++channel) {
    stored.channels[channel] = rgba->data[layout[channel].plane] + layout[channel].offset;
  }
  stored.step = layout->step;
  stored.stride = rgba->linesize[0];
  const bool has_alpha = (format.flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
  return shown(stored, presentation.orientation, has_alpha ? presentation.alpha : Alpha::None);
}

void require_standard_range(int transfer) {
  if (transfer != AVCOL_TRC_SMPTE2084) return;
  unsupported("it is HDR, with the PQ curve, which would look washed out; convert it to SDR");
}

}  // namespace dunnock::cli
