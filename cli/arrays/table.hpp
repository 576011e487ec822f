#pragma once

// The rows and cells of a text file of numbers.

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dunnock/tensor.hpp"

namespace dunnock::cli {

struct TableRow {
  std::size_t line = 0;
  std::string_view text{};
  /// Without their quotes. A comma in one is a decimal comma.
  std::vector<std::string_view> cells{};
};

/// It refers to the text that it was found in.
struct TextTable {
  /// The last line of words above the rows. Its text is empty if there is none.
  TableRow heading{};
  /// There is at least one.
  std::vector<TableRow> rows{};
  /// A comma, a semicolon or a tab, where more than the numbers show that it parts the columns.
  char delimiter = 0;
  bool has_brackets = false;

  [[nodiscard]] std::int64_t cell_count() const;
  /// Whether the heading has a name for each cell of the first row.
  [[nodiscard]] bool has_names() const;
  /// How many columns the first row would number, as pandas' "0,1,2" does, or else 0.
  [[nodiscard]] std::int64_t numbered_columns() const;
};

/// The lines that hold numbers, less an index column that an empty heading marks. They have no
/// cells yet.
TextTable find_rows(std::string_view text);

/// Gives each row its cells. Throws if a field is empty, or a comma or space has two readings.
void split_cells(TextTable& table, DataType type, const Shape& shape);

/// Whether any of the rows' numbers is written with a point, or plainly with a decimal comma.
bool has_decimals(const TextTable& table);

/// The count that a shape's known dimensions need.
std::int64_t known_count(Shape shape);
bool can_hold(const Shape& shape, std::int64_t count);

template <typename T>
std::optional<T> parse_number(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  T value{};
  const auto parsed = std::from_chars(word.data(), word.data() + word.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != word.data() + word.size()) return std::nullopt;
  return value;
}

/// The cell, with a point for its decimal comma.
std::string pointed(std::string_view cell);

}  // namespace dunnock::cli
