#include "dunnock/frame.hpp"

#include <cstddef>

#include "c/boundary.hpp"

using namespace dunnock;
using namespace dunnock::c;

static_assert(DUNNOCK_PIXELS_GREY16 == static_cast<int>(PixelFormat::Grey16));
static_assert(DUNNOCK_LEVELS_IMAGENET == static_cast<int>(Pixels::ImageNet));
static_assert(DUNNOCK_YUV_BT709_FULL == static_cast<int>(YuvEncoding::Bt709Full));
static_assert(DUNNOCK_FIT_LETTERBOX == static_cast<int>(Fit::Letterbox));
// A field that a later release put in padding at the end wouldn't show in struct_size.
static_assert(offsetof(dunnock_frame, chroma_stride) + sizeof(int64_t) == sizeof(dunnock_frame));

struct dunnock_frame_options {
  FrameOptions options{};
};

namespace {

const FrameOptions kDefaults;

FrameOptions& settings(dunnock_frame_options* options) {
  return required(options, "options")->options;
}

const FrameOptions& or_defaults(const dunnock_frame_options* options) {
  return options == nullptr ? kDefaults : options->options;
}

Frame frame_of(const dunnock_frame* frame) {
  sized(*required(frame, "frame"), "a frame's");
  return {.format = enum_of(frame->format, PixelFormat::Grey16, "pixel format"),
          .width = frame->width,
          .height = frame->height,
          .pixels = span_of(frame->pixels, frame->pixel_bytes, "pixels"),
          .stride = frame->stride,
          .chroma = span_of(frame->chroma, frame->chroma_bytes, "chroma"),
          .chroma_stride = frame->chroma_stride,
          .encoding = enum_of(frame->encoding, YuvEncoding::Bt709Full, "YUV encoding")};
}

void report(const FrameMapping& found, dunnock_frame_mapping* mapping) {
  if (mapping == nullptr) return;
  *mapping = {found.input_width, found.input_height, found.scale_x,
              found.scale_y,     found.offset_x,     found.offset_y};
}

}  // namespace

dunnock_status dunnock_frame_options_create(dunnock_frame_options** options) {
  return give(options, [] { return new dunnock_frame_options; });
}

void dunnock_frame_options_destroy(dunnock_frame_options* options) { delete options; }

dunnock_status dunnock_frame_options_set_fit(dunnock_frame_options* options, dunnock_fit fit) {
  return attempt([&] { settings(options).fit = enum_of(fit, Fit::Letterbox, "fit"); });
}

dunnock_status dunnock_frame_options_set_pixels(dunnock_frame_options* options,
                                                dunnock_levels levels) {
  return attempt([&] { settings(options).pixels = enum_of(levels, Pixels::ImageNet, "levels"); });
}

dunnock_status dunnock_frame_options_set_padding(dunnock_frame_options* options, uint8_t level) {
  return attempt([&] { settings(options).padding = level; });
}

dunnock_status dunnock_frame_options_set_bgr(dunnock_frame_options* options, bool bgr) {
  return attempt([&] { settings(options).bgr = bgr; });
}

dunnock_status dunnock_frame_options_set_channels_first(dunnock_frame_options* options,
                                                        bool channels_first) {
  return attempt([&] { settings(options).channels_first = channels_first; });
}

dunnock_status dunnock_frame_options_set_normalization(dunnock_frame_options* options,
                                                       const float* mean, const float* deviation,
                                                       size_t count) {
  return attempt([&] {
    const std::span<const float> means = span_of(mean, count, "mean");
    const std::span<const float> deviations = span_of(deviation, count, "deviation");
    settings(options).mean.assign(means.begin(), means.end());
    settings(options).deviation.assign(deviations.begin(), deviations.end());
  });
}

dunnock_status dunnock_frame_input(const dunnock_frame* frame, const dunnock_model* model,
                                   size_t input, const dunnock_frame_options* options,
                                   dunnock_tensors** tensors, dunnock_frame_mapping* mapping) {
  return give(tensors, [&] {
    const Port& port = input_of(model, input);
    const FrameInput made = frame_input(frame_of(frame), port, or_defaults(options));
    report(made.mapping, mapping);
    return new dunnock_tensors{Tensors({{port.name, made.tensor, port.alias}})};
  });
}

dunnock_status dunnock_frame_input_into(const dunnock_frame* frame, const dunnock_model* model,
                                        size_t input, const dunnock_frame_options* options,
                                        const dunnock_tensor* tensor,
                                        dunnock_frame_mapping* mapping) {
  return attempt([&] {
    report(frame_input_into(frame_of(frame), input_of(model, input),
                            elements_of(*required(tensor, "tensor")), or_defaults(options)),
           mapping);
  });
}
