#pragma once

#include <string>

#include "commands/arguments.hpp"
#include "dunnock/frame.hpp"
#include "media/photo.hpp"

namespace dunnock::cli {

/// A photo, and the input that was made of it.
struct PhotoInput {
  Photo photo{};
  Tensor tensor{};
  FrameMapping mapping{};
  /// The size, layout and normalisation that were chosen, in words.
  std::string choices{};
};

/// Resizes, lays out and normalises a photo for `port`, as frame_input does.
PhotoInput photo_input(Photo photo, const Port& port, const CommandArguments& arguments);

}  // namespace dunnock::cli
