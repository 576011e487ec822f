#pragma once

// How a table's rows and columns fill a shape. Each of these throws ErrorKind::InvalidInput where
// they might not be what the shape takes them for.

#include "arrays/table.hpp"

namespace dunnock::cli {

/// Takes a first row of "0,1,2" as the heading, if that is what it is.
void drop_column_numbers(TextTable& table, const Shape& shape);

/// `asked`, with its dynamic sizes set by the table, whose cells are all numbers.
Shape shape_for(const TextTable& table, const Shape& asked);

}  // namespace dunnock::cli
