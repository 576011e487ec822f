#pragma once

#include <string>
#include <vector>

#include "dunnock/decode.hpp"
#include "media/photo.hpp"

namespace dunnock::cli {

/// Outlines each box in its class's colour, under a tag with its label and score.
void draw_detections(Photo& photo, const std::vector<Detection>& detections);

/// Tints each pixel with the colour of its class in `mask`, but for class 0.
void draw_mask(Photo& photo, const std::vector<std::uint8_t>& mask);

/// Those colours, as 256 triples of red, green and blue.
std::string mask_palette();

}  // namespace dunnock::cli
