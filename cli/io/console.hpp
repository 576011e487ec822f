#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "core/errors.hpp"

namespace dunnock::cli {

/// Writes a result to standard output.
void print(std::string_view text);
/// Writes a line that isn't a result to standard error.
void note(std::string_view text);

/// `text` with its control characters and whatever isn't UTF-8 spelled out, so that a name can't
/// steer a terminal.
std::string printable(std::string_view text);

/// The start of a layer's name, for a table. Converters write some that fill several lines.
std::string shortened(std::string_view name);

std::string join(const std::vector<std::string>& parts, std::string_view separator);

using ConsoleRow = std::vector<std::string>;
/// Lines of printable, aligned columns. `alignment` has a '<' or a '>' for each column.
std::string table(std::string_view alignment, const std::vector<ConsoleRow>& rows,
                  std::string_view indent = "");

}  // namespace dunnock::cli
