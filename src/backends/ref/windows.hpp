#pragma once

#include <functional>
#include <vector>

#include "ops/window.hpp"

namespace dunnock::ref {

/// Both are row-major indices: within the window, and among all the input's pixels.
struct Tap {
  int64_t index = 0;
  int64_t pixel = 0;
};

/// One place of a window.
struct WindowPlace {
  int64_t pixel = 0;        ///< Among all the output's pixels.
  std::vector<Tap> taps{};  ///< Those that lie in the input.
  int64_t padded_taps = 0;  ///< How many lie in the input or its padding.
};

/// In the output's order.
void for_each_placement(const ops::WindowGeometry& geometry,
                        const std::function<void(const WindowPlace&)>& visit);

}  // namespace dunnock::ref
