#pragma once

#include <cstdint>
#include <string_view>

#include "dunnock/tensor.hpp"

namespace dunnock::cli {

/// The numbers in a text file, which spaces, tabs, commas, semicolons or lines part, as a tensor
/// of `type` and rank 1. An integer type takes only whole numbers in its range, and reads them
/// exactly. Throws ErrorKind::InvalidInput, with the line, for what is no number or is ambiguous.
Tensor decode_numbers(std::string_view bytes, DataType type);

/// The same, but [lines, numbers] if there are several lines and each has as many as the others.
/// `expected` is the count that is wanted, or kDynamic. It settles whether "1,5" is two numbers.
Tensor decode_table(std::string_view bytes, DataType type, std::int64_t expected);

}  // namespace dunnock::cli
