#pragma once

#include "generation/ports.hpp"

namespace dunnock::generation {

inline constexpr int64_t kNoBound = std::numeric_limits<int64_t>::max();

/// The positions in the smallest constant table that the decoder indexes by those, or kNoBound.
int64_t rows_of_position_tables(const Model& decoder, const DecoderPorts& ports);

}  // namespace dunnock::generation
