#include "media/codecs/scaler.hpp"

namespace dunnock::cli {
namespace {

constexpr std::string_view kConverting = "convert the picture";

std::array<int, 6> settings_of(const AVFrame& picture) {
  return {picture.width,      picture.height,      picture.format,
          picture.colorspace, picture.color_range, picture.chroma_location};
}

/// `side` is "src" or "dst".
void describe(SwsContext* context, const std::string& side, const AVFrame& picture) {
  const auto set = [&](const char* name, int value) {
    checked(av_opt_set_int(context, (side + name).c_str(), value, 0), kConverting);
  };
  set("w", picture.width);
  set("h", picture.height);
  set("_format", picture.format);
  set("_range", picture.color_range == AVCOL_RANGE_JPEG ? 1 : 0);
  // Otherwise chroma lies midway between the pixels that share it.
  const AVPixFmtDescriptor& format = *av_pix_fmt_desc_get(format_of(picture));
  const AVChromaLocation place = picture.chroma_location;
  if (format.log2_chroma_w > 0 && (place == AVCHROMA_LOC_LEFT || place == AVCHROMA_LOC_TOPLEFT)) {
    set("_h_chr_pos", 0);
  }
  if (format.log2_chroma_h > 0 && (place == AVCHROMA_LOC_TOP || place == AVCHROMA_LOC_TOPLEFT)) {
    set("_v_chr_pos", 0);
  }
}

Owned<SwsContext> make_context(const AVFrame& from, const AVFrame& to) {
  Owned<SwsContext> context = own(sws_alloc_context());
  describe(context.get(), "src", from);
  describe(context.get(), "dst", to);
  checked(av_opt_set(context.get(), "sws_flags",
                     "bilinear+accurate_rnd+full_chroma_int+full_chroma_inp", 0),
          kConverting);
  checked(sws_init_context(context.get(), nullptr, nullptr), kConverting);
  // Some pixel formats imply a range, so the ranges are those that it has settled on.
  int* matrix = nullptr;
  int from_range = 0;
  int to_range = 0;
  int brightness = 0;
  int contrast = 0;
  int saturation = 0;
  checked(sws_getColorspaceDetails(context.get(), &matrix, &from_range, &matrix, &to_range,
                                   &brightness, &contrast, &saturation),
          kConverting);
  checked(sws_setColorspaceDetails(context.get(), sws_getCoefficients(from.colorspace), from_range,
                                   sws_getCoefficients(to.colorspace), to_range, brightness,
                                   contrast, saturation),
          kConverting);
  return context;
}

}  // namespace

void Scaler::scale(const AVFrame& from, AVFrame& to) {
  if (!context_ || settings_of(from) != from_ || settings_of(to) != to_) {
    context_ = make_context(from, to);
    from_ = settings_of(from);
    to_ = settings_of(to);
  }
  checked(sws_scale(context_.get(), from.data, from.linesize, 0, from.height, to.data, to.linesize),
          kConverting);
}

}  // namespace dunnock::cli
