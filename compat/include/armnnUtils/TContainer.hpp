#pragma once

// As with Arm NN, the program supplies Mapbox's variant.

#include <cstdint>
#include <mapbox/variant.hpp>
#include <vector>

#include "armnn/TypesUtils.hpp"

namespace armnnUtils {

using TContainer = mapbox::util::variant<std::vector<float>, std::vector<int>,
                                         std::vector<std::uint8_t>, std::vector<std::int8_t>>;

}  // namespace armnnUtils
