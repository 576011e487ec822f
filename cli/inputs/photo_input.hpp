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
  bool channels_first = false;
  /// The size, layout and normalisation that were chosen, in words.
  std::string choices{};
};

/// Resizes, lays out and normalises a photo for `port`. `asked` overrides the model's metadata,
/// which overrides the convention for the named head, or else for the port's type and layout.
PhotoInput photo_input(Photo photo, const Port& port, const Arguments& arguments);

}  // namespace dunnock::cli
