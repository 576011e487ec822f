#pragma once

#include <string>

#include "arguments.hpp"
#include "dunnock/network.hpp"
#include "photo.hpp"

namespace dunnock::cli {

struct PhotoInput {
  Tensor tensor{};
  /// The size, layout and normalisation that were chosen, in words.
  std::string choices{};
};

/// Resizes, lays out and normalises a photo for `port`. `asked` overrides the model's metadata,
/// which overrides the convention for the port's type and layout.
PhotoInput photo_input(const Photo& photo, const Port& port, const Normalization& asked);

}  // namespace dunnock::cli
