#pragma once

// Turns a camera frame or a decoded photo into a model's input.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dunnock/network.hpp"
#include "dunnock/tensor.hpp"

namespace dunnock {

/// A pixel's bytes, in the order that they lie in memory. Alpha is passed over. Later releases may
/// add formats.
enum class PixelFormat : std::uint8_t {
  Rgb,
  Bgr,
  Rgba,
  Bgra,
  Grey,
  Nv12,  ///< A plane of luma, and a plane with a U and a V for each 2x2 pixels.
  Nv21,  ///< The same, with V before U.
  /// Levels of 16 bits, in the processor's byte order. 65535 counts as 255 does in 8 bits, and the
  /// fractions are kept.
  Rgb16,
  Grey16,
};

/// How luma and chroma give colours. Luma spans 16 to 235, or 0 to 255 in a full range.
enum class YuvEncoding : std::uint8_t { Bt601, Bt601Full, Bt709, Bt709Full };

/// Someone else's pixels, top row first. Later releases may add fields at the end.
struct Frame {
  PixelFormat format = PixelFormat::Rgb;
  int width = 0;
  int height = 0;
  std::span<const std::uint8_t> pixels{};
  /// The bytes from the start of one row to the next. 0 means that there is no gap.
  std::int64_t stride = 0;
  /// For NV12 and NV21. If it is empty, the plane follows `height` rows of luma in `pixels`.
  std::span<const std::uint8_t> chroma{};
  /// 0 means the luma's stride, or a whole row of chroma if that is longer.
  std::int64_t chroma_stride = 0;
  YuvEncoding encoding = YuvEncoding::Bt601;
};

/// What to do where the frame's proportions aren't the input's. Later releases may add ways.
enum class Fit : std::uint8_t {
  Stretch,    ///< All of the frame fills the input.
  Crop,       ///< The middle of the frame fills the input, undistorted.
  Letterbox,  ///< All of the frame lies in the middle of the input, undistorted.
};

/// What a model wants black and white to be. Later releases may add ways.
enum class Pixels : std::uint8_t {
  ZeroToOne,
  MinusOneToOne,
  ZeroTo255,
  ImageNet,  ///< 0 to 1, less ImageNet's mean for each colour, over its deviation.
};

/// The layout of a detector's raw output. Later releases may add layouts.
enum class Head : std::uint8_t { None, Yolox, Yolov5, Yolov8 };

/// Levels are scaled as `pixels`, `mean` and `deviation` say; or else as the port's metadata does;
/// or else an integer input stores them. Failing those and `head`, it is an error: nothing is
/// guessed. Later releases may add fields at the end, so name those that you set.
struct FrameOptions {
  Fit fit = Fit::Stretch;
  /// The model wants blue, green and red, in that order, even if its port doesn't say so.
  bool bgr = false;
  /// A level becomes (level - mean) / deviation, which is quantised if the input is. Each has one
  /// value, or one for each of the input's channels in their order. Levels are as `pixels` says, or
  /// else 0 to 255; but 0 to 1 for values that are plainly meant for that, such as 0.485 and 0.229.
  std::vector<float> mean{};
  std::vector<float> deviation{};
  /// The level of a letterbox's bars.
  std::uint8_t padding = 114;
  /// The default is channels last, if the last dimension is 1 or 3.
  std::optional<bool> channels_first{};
  std::optional<Pixels> pixels{};
  /// Where nothing else says, levels are scaled as this family of detectors is trained.
  Head head = Head::None;
};

/// How a family of detectors is trained: on letterboxes, and for YOLOX with blue first.
DUNNOCK_API FrameOptions frame_options_for(Head head);

/// Takes positions in the input back to the frame. Both are in pixels, from the top left corner
/// of the first one. A position in a letterbox's bars comes out beyond the frame's edge.
struct FrameMapping {
  int input_width = 0;
  int input_height = 0;
  float scale_x = 1;
  float scale_y = 1;
  float offset_x = 0;
  float offset_y = 0;
  int frame_width = 0;
  int frame_height = 0;
  /// The input's layout.
  bool channels_first = false;

  [[nodiscard]] float frame_x(float input_x) const { return input_x * scale_x + offset_x; }
  [[nodiscard]] float frame_y(float input_y) const { return input_y * scale_y + offset_y; }
};

struct FrameInput {
  Tensor tensor{};
  FrameMapping mapping{};
};

/// Resizes, lays out and normalises `frame` for an input of [batch,] height, width and 1 or 3
/// channels, which may come first. A dynamic height or width is the one that the model suggests, or
/// else the frame's. A fixed batch is filled with copies. Every processor gives the same bits.
DUNNOCK_API FrameInput frame_input(const Frame& frame, const Port& port,
                                   const FrameOptions& options = {});

/// The same, into the caller's buffer, whose shape sets the dynamic dimensions. It may have a batch
/// of 1, or none, whatever the port's is: so each frame of a batch can be written to its own part.
DUNNOCK_API FrameMapping frame_input_into(const Frame& frame, const Port& port,
                                          const MutableTensorView& tensor,
                                          const FrameOptions& options = {});

}  // namespace dunnock
