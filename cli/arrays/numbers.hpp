#pragma once

#include <string_view>

#include "dunnock/tensor.hpp"

namespace dunnock::cli {

/// The numbers in a text file, which spaces, tabs, commas, semicolons, brackets or lines part, as a
/// vector of `type`. Comments, headings and quotes are
/// passed over. An integer type takes only whole numbers in its range, and reads them exactly.
/// Throws ErrorKind::InvalidInput, with the line, for what is no number or is ambiguous.
Tensor decode_numbers(std::string_view bytes, DataType type);

/// The same in `shape`, whose dynamic sizes they set. It throws too if the rows and columns of a
/// table don't suit that.
Tensor decode_numbers(std::string_view bytes, DataType type, const Shape& shape);

/// Whether any of those numbers is written with a point, or a decimal comma.
bool has_decimal_point(std::string_view bytes);

}  // namespace dunnock::cli
