#pragma once

// What a photo's tags say of how to show it. Up to release 7, FFmpeg passes on only a JPEG's.

#include <cstdint>
#include <string_view>

namespace dunnock::cli {

/// How the stored rows lie in the scene.
struct Orientation {
  /// Whether they are its columns.
  bool transposed = false;
  /// Where in the stored picture the scene's top left corner is.
  bool from_right = false;
  bool from_bottom = false;
};

/// What a fourth channel means.
enum class Alpha { Straight, Premultiplied, None };

/// From FFmpeg's 3x3 display matrix. Throws unless it turns by right angles.
Orientation orientation_of_matrix(const std::int32_t* matrix);

/// From the EXIF tags of a whole PNG, WebP or TIFF file.
Orientation orientation_of_file(std::string_view bytes);

/// Throws for a TIFF file that FFmpeg would read as something that it isn't.
void require_plain_tiff(std::string_view tiff);
Alpha alpha_of_tiff(std::string_view tiff);

}  // namespace dunnock::cli
