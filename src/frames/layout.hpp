#pragma once

#include <optional>

#include "dunnock/network.hpp"

namespace dunnock::frames {

/// How a tensor holds pictures.
struct PictureLayout {
  Shape shape{};
  bool channels_first = false;
  int channels = 0;
  int height = 0;
  int width = 0;
};

/// The layout of `port`, for a frame of this size. Throws unless the port can hold a picture.
PictureLayout choose_layout(const Port& port, int width, int height,
                            std::optional<bool> channels_first);

}  // namespace dunnock::frames
