#include "frames/planes.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace dunnock::frames {
namespace {

/// The shares of red and of blue in luma.
struct LumaShares {
  float red = 0;
  float blue = 0;

  [[nodiscard]] float green() const { return 1 - red - blue; }
};
constexpr LumaShares kBt601{0.299F, 0.114F};
constexpr LumaShares kBt709{0.2126F, 0.0722F};

bool is_yuv(PixelFormat format) {
  return format == PixelFormat::Nv12 || format == PixelFormat::Nv21;
}

int step_of(PixelFormat format) {
  switch (format) {
    case PixelFormat::Rgb16:
    case PixelFormat::Rgb:
    case PixelFormat::Bgr: return 3;
    case PixelFormat::Rgba:
    case PixelFormat::Bgra: return 4;
    case PixelFormat::Grey16:
    case PixelFormat::Grey:
    case PixelFormat::Nv12:
    case PixelFormat::Nv21: return 1;
  }
  fail(ErrorKind::InvalidArgument, "{} isn't a pixel format", static_cast<int>(format));
}

/// `plane` over `bytes`. Its last row needs no gap after it.
PixelPlane checked(PixelPlane plane, std::span<const uint8_t> bytes, std::string_view name) {
  const int64_t row = int64_t{plane.width} * plane.step * plane.depth;
  if (plane.stride == 0) plane.stride = row;
  if (plane.stride < row) {
    fail(ErrorKind::InvalidArgument, "a row of the frame's {} takes {} bytes, but its stride is {}",
         name, row, plane.stride);
  }
  if (std::ssize(bytes) < row || (std::ssize(bytes) - row) / plane.stride < plane.height - 1) {
    fail(
        ErrorKind::InvalidArgument,
        "the frame's {} should be {} rows of {} bytes, with a stride of {}, but {} bytes are given",
        name, plane.height, row, plane.stride, bytes.size());
  }
  plane.data = bytes.data();
  return plane;
}

/// Red, green and blue from Y, U and V, and then grey.
std::array<Mix, 4> yuv_mixes(YuvEncoding encoding) {
  if (encoding > YuvEncoding::Bt709Full) {
    fail(ErrorKind::InvalidArgument, "{} isn't a YUV encoding", static_cast<int>(encoding));
  }
  const bool full = encoding == YuvEncoding::Bt601Full || encoding == YuvEncoding::Bt709Full;
  const LumaShares shares = encoding >= YuvEncoding::Bt709 ? kBt709 : kBt601;
  const float y = full ? 1 : 255.0F / 219;
  const float chroma = full ? 2 : 2 * 255.0F / 224;
  const float red_v = chroma * (1 - shares.red);
  const float blue_u = chroma * (1 - shares.blue);
  const auto mix = [&](float u, float v) {
    return Mix{y, u, v, (full ? 0 : -16 * y) - 128 * (u + v)};
  };
  return {mix(0, red_v),
          mix(-blue_u * shares.blue / shares.green(), -red_v * shares.red / shares.green()),
          mix(blue_u, 0), mix(0, 0)};
}

}  // namespace

std::vector<PixelPlane> planes_of(const Frame& frame) {
  if (frame.width < 1 || frame.height < 1) {
    fail(ErrorKind::InvalidArgument, "a frame needs pixels, but this one is {}x{}", frame.width,
         frame.height);
  }
  const int step = step_of(frame.format);
  const int depth =
      frame.format == PixelFormat::Rgb16 || frame.format == PixelFormat::Grey16 ? 2 : 1;
  const PixelPlane first =
      checked({nullptr, frame.stride, frame.width, frame.height, step, std::min(step, 3), 1, depth},
              frame.pixels, "pixels");
  if (!is_yuv(frame.format)) {
    if (!frame.chroma.empty() || frame.chroma_stride != 0) {
      fail(ErrorKind::InvalidArgument, "the frame has a chroma plane, but isn't NV12 or NV21");
    }
    return {first};
  }
  const auto width = static_cast<int>(divide_up(frame.width, 2));
  const auto height = static_cast<int>(divide_up(frame.height, 2));
  const int64_t stride =
      frame.chroma_stride != 0 ? frame.chroma_stride : std::max(first.stride, int64_t{2} * width);
  std::span<const uint8_t> chroma = frame.chroma;
  if (chroma.empty() && std::ssize(frame.pixels) / first.stride >= frame.height) {
    chroma = frame.pixels.subspan(first.stride * frame.height);
  }
  return {first, checked({nullptr, stride, width, height, 2, 2, 2}, chroma, "chroma")};
}

std::vector<Mix> mixes_for(const Frame& frame, int channels, bool bgr) {
  std::array<Mix, 4> mixes{Mix{1, 0, 0, 0}, Mix{0, 1, 0, 0}, Mix{0, 0, 1, 0},
                           Mix{kBt601.red, kBt601.green(), kBt601.blue, 0}};
  if (step_of(frame.format) == 1) mixes.fill({1, 0, 0, 0});
  if (is_yuv(frame.format)) mixes = yuv_mixes(frame.encoding);
  const bool blue_first = frame.format == PixelFormat::Bgr || frame.format == PixelFormat::Bgra;
  for (Mix& mix : mixes) {
    if (blue_first) std::swap(mix[0], mix[2]);
    if (frame.format == PixelFormat::Nv21) std::swap(mix[1], mix[2]);
  }
  if (channels == 1) return {mixes[3]};
  return {mixes[bgr ? 2 : 0], mixes[1], mixes[bgr ? 0 : 2]};
}

}  // namespace dunnock::frames
