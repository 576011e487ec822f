#include "frames/layout.hpp"

#include "core/errors.hpp"
#include "core/types.hpp"

namespace dunnock::frames {
namespace {

constexpr int64_t kLongestSide = 1 << 16;

/// The port's shape, with the channels if it leaves both of their places open.
Shape with_channels(const Port& port, std::optional<bool> channels_first) {
  const Shape& suggested = port.default_shape;
  Shape shape = port.info.shape.has_rank() ? port.info.shape : suggested;
  if (shape.rank() != 4 || shape[-1] != kDynamic || shape[-3] != kDynamic) return shape;
  const auto suggests = [&](int axis) {
    return suggested.rank() == 4 && (suggested[axis] == 1 || suggested[axis] == 3);
  };
  if (!channels_first && !suggests(-1) && !suggests(-3)) {
    fail(ErrorKind::InvalidInput,
         "input '{0}' is {1}, and the model doesn't show where a picture's channels go. Say with "
         "--shape '{0}=1x3x?x?' or '{0}=1x?x?x3' (channels_first= in Python)",
         port.name, to_string(port.info));
  }
  // Converters write 1 for a dimension that they know nothing of.
  const bool first =
      channels_first.value_or(!suggests(-1) || (suggested[-3] == 3 && suggested[-1] == 1));
  const int axis = first ? -3 : -1;
  shape[axis] = suggests(axis) ? suggested[axis] : 3;
  return shape;
}

}  // namespace

PictureLayout choose_layout(const Port& port, int width, int height,
                            std::optional<bool> channels_first) {
  Shape shape = with_channels(port, channels_first);
  const auto holds_channels = [&](int axis) { return shape[axis] == 1 || shape[axis] == 3; };
  const auto refuse = [&] {
    fail(ErrorKind::InvalidInput,
         "input '{}' is {}, but a picture needs [batch,] height, width and 1 or 3 channels, with "
         "the channels {}",
         port.name, to_string(port.info),
         channels_first ? (*channels_first ? "first" : "last") : "first or last");
  };
  if ((shape.rank() != 3 && shape.rank() != 4) || port.info.type == DataType::Bool) refuse();
  const bool first = channels_first.value_or(!holds_channels(-1));
  // [?, height, width] is a batch of grey pictures, and one of those has one channel.
  if (shape[0] == kDynamic && (first || shape.rank() == 4)) shape[0] = 1;
  if (!holds_channels(first ? -3 : -1)) refuse();

  // Converters write 1 for a dimension that they know nothing of.
  const auto settle = [&](int axis, int own) {
    const Shape& suggested = port.default_shape;
    if (shape[axis] == kDynamic) {
      shape[axis] = suggested.rank() == shape.rank() && suggested[axis] > 1 ? suggested[axis] : own;
    }
    if (shape[axis] < 1 || shape[axis] > kLongestSide) {
      fail(ErrorKind::InvalidInput, "input '{}' would have a side of {} pixels; expected 1 to {}",
           port.name, shape[axis], kLongestSide);
    }
    return static_cast<int>(shape[axis]);
  };
  const int rows = settle(first ? -2 : -3, height);
  const int columns = settle(first ? -1 : -2, width);
  if (shape[0] < 1) refuse();
  return {shape, first, static_cast<int>(shape[first ? -3 : -1]), rows, columns};
}

}  // namespace dunnock::frames
