#include "arrays/table_layout.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <span>

#include "core/types.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

using Rows = std::span<const TableRow>;

std::int64_t width_of(const TableRow& row) { return std::ssize(row.cells); }

/// The count in each of the rows, or 0 if they differ.
std::int64_t columns_of(Rows rows) {
  const bool alike = std::ranges::count(rows, width_of(rows[0]), width_of) == std::ssize(rows);
  return alike ? width_of(rows[0]) : 0;
}

/// Whether no cell from this column on is written as an integer, as in a table of floats.
bool are_decimals(Rows rows, std::size_t first_column = 0) {
  return std::ranges::all_of(rows, [&](const TableRow& row) {
    return std::ranges::none_of(
        std::span(row.cells).subspan(first_column),
        [](std::string_view cell) { return parse_number<std::int64_t>(cell).has_value(); });
  });
}

bool first_column_counts(Rows rows, std::int64_t from) {
  return std::ranges::all_of(
      rows, [&](const TableRow& row) { return row.cells[0] == std::to_string(from++); });
}

double value_of(std::string_view cell) { return parse_number<double>(pointed(cell)).value_or(NAN); }

/// Whether the first column rises evenly, as times do, and not just because all the numbers rise.
bool first_column_is_clock(const TextTable& table) {
  constexpr double kMostJitter = 0.5;
  const Rows rows = table.rows;
  if (rows.size() < 3) return false;
  const double step = (value_of(rows.back().cells[0]) - value_of(rows[0].cells[0])) /
                      static_cast<double>(rows.size() - 1);
  bool all_rise = !table.has_names();
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const double before = value_of(rows[i - 1].cells[0]);
    const double now = value_of(rows[i].cells[0]);
    if (!(std::abs(now - before - step) < kMostJitter * step)) return false;
    const double last = value_of(rows[i - 1].cells.back());
    all_rise &= before < last && last < now;
  }
  return !all_rise;
}

/// Whether so many numbers are whole inner axes of the shape, or just one.
bool suits(const Shape& shape, std::int64_t count) {
  for (int axis = 0; axis <= shape.rank(); ++axis) {
    if (count == product(shape, axis, shape.rank())) return true;
  }
  return false;
}

void require_width(Rows rows, std::int64_t expected, const Shape& asked) {
  for (const TableRow& row : rows) {
    if (width_of(row) == expected) continue;
    fail(ErrorKind::InvalidInput,
         "line {}: expected {} numbers for a row of {}, found {}; keep only the columns that the "
         "input takes, or if lines aren't rows, put all the numbers on one line",
         row.line, expected, to_string(asked), width_of(row));
  }
}

/// `shape` with its dynamic sizes set. `columns` is each line's count, or 0 if they differ.
Shape settled(Shape shape, std::int64_t count, std::int64_t columns) {
  const bool is_table = columns > 1 && columns < count;
  if (!can_hold(shape, count)) {
    fail(ErrorKind::InvalidInput, "expected {}{} numbers for the shape {}, found {}{}",
         shape.is_static() ? "" : "a multiple of ", known_count(shape), to_string(shape), count,
         is_table ? fmt::format(" in {} columns; keep only those that the input takes", columns)
                  : "");
  }
  if (!shape.has_rank()) return is_table ? Shape{count / columns, columns} : Shape{count};
  if (is_table && shape.rank() > 1 && shape[-1] == kDynamic) {
    Shape by_lines = shape;
    by_lines[-1] = columns;
    if (can_hold(by_lines, count)) shape = by_lines;
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == kDynamic) shape[axis] = count / known_count(shape);
  }
  return shape;
}

/// A column for each channel doesn't fill a shape that has a row for each.
void require_not_transposed(Rows rows, const Shape& asked) {
  const std::int64_t columns = columns_of(rows);
  const std::int64_t count = std::ssize(rows);
  if (asked.rank() < 2 || columns < 2 || count < 2 || columns == count) return;
  if (columns == asked[-2] && (asked[-1] == count || asked[-1] == kDynamic)) {
    fail(ErrorKind::InvalidInput,
         "expected {0} lines of {1} numbers, found {1} of {0}; transpose them{2}", columns, count,
         asked[-1] == kDynamic ? ", or if each line is a row, set the sizes with --shape" : "");
  }
}

/// Where the count sets the number of rows, it can't show that a table has a column too many or too
/// few. So each line must hold whole inner axes of `shape`, or else all must hold one number.
void require_whole_rows(const TextTable& table, const Shape& asked, const Shape& shape) {
  if (asked.rank() < 2 || known_count(asked) == shape.element_count()) return;
  if (std::find(asked.begin(), asked.end() - 1, kDynamic) == asked.end() - 1) return;
  const std::int64_t first = width_of(table.rows[0]);
  // Names stand over one row, and not over several on a line.
  const bool spans_rows = table.has_names() && asked[-1] != kDynamic && first > known_count(asked);
  const bool as_first = (suits(shape, first) && !spans_rows) ||
                        (columns_of(table.rows) == 0 && asked[-1] == kDynamic);
  require_width(table.rows, as_first ? first : shape[-1], asked);
}

/// Whether its lines are rows, rather than a list that is broken anywhere. A count that a fixed
/// shape bears out is taken for a list, unless it has names or times.
bool has_rows(const TextTable& table, const Shape& asked) {
  const Rows rows = table.rows;
  const auto closes = [](const TableRow& row) {
    return row.text.find_first_of("]}") != std::string::npos;
  };
  if (rows.size() < 2 ||
      (table.has_brackets && std::none_of(rows.begin(), rows.end() - 1, closes))) {
    return false;
  }
  if (table.has_names()) return true;
  if (asked.is_static()) return columns_of(rows) > 1 && first_column_is_clock(table);
  std::set<std::int64_t> widths;
  return !std::ranges::all_of(
      rows, [&](const TableRow& row) { return widths.insert(width_of(row)).second; });
}

/// Columns must not be run together into one axis.
void require_columns_apart(const TextTable& table, const Shape& asked, const Shape& shape) {
  const std::int64_t columns = width_of(table.rows[0]);
  require_width(table.rows, columns, asked);
  // In [?, 1, ?], a row would be a whole signal.
  const bool is_batched = table.has_names() && columns > 1 && asked.rank() > 2 &&
                          asked[-1] == kDynamic && asked[-2] == 1;
  if (suits(shape, columns) && !is_batched) return;
  fail(ErrorKind::InvalidInput,
       "its {} columns{} would be interleaved in the shape {}; keep only the column that the input "
       "takes, or if they belong in that order, put all the numbers on one line",
       columns, table.has_names() ? fmt::format(" ('{}')", shortened(table.heading.text)) : "",
       to_string(asked));
}

/// A first column of row numbers or times is seldom meant for the model.
void require_no_index(const TextTable& table, const Shape& asked) {
  const Rows rows = table.rows;
  if (columns_of(rows) < 2 || table.has_brackets) return;
  const bool takes_any_width = asked.rank() == 0 || asked[-1] == kDynamic;
  const bool from_zero = first_column_counts(rows, 0);
  if (rows.size() >= (takes_any_width ? 2 : 3) && (from_zero || first_column_counts(rows, 1)) &&
      (are_decimals(rows, 1) || (from_zero && table.has_names()))) {
    fail(ErrorKind::InvalidInput,
         "the first column is ambiguous; remove it if it numbers the rows, or else write its {0} "
         "as +{0}",
         rows[0].cells[0]);
  }
  if (takes_any_width && first_column_is_clock(table)) {
    fail(ErrorKind::InvalidInput,
         "the first column rises evenly, as times or an index do; remove it, or if the input takes "
         "it, set the sizes with --shape");
  }
}

}  // namespace

void drop_column_numbers(TextTable& table, const Shape& shape) {
  const std::int64_t columns = table.numbered_columns();
  if (columns == 0) return;
  const Rows rest = Rows(table.rows).subspan(1);
  if (columns_of(rest) == columns + 1 && first_column_counts(rest, 0)) {
    // The index's empty heading was a tab, or spaces.
    for (TableRow& row : table.rows) row.cells.erase(row.cells.begin());
  } else {
    const bool is_likely = are_decimals(rest);
    const bool is_spaced =
        columns > 1 && table.rows[0].text.find_first_of(",;\t") == std::string::npos;
    if (width_of(rest[0]) != columns || (is_spaced && !is_likely)) return;
    const bool fits_as_heading = can_hold(shape, table.cell_count() - columns);
    if (can_hold(shape, table.cell_count()) && (fits_as_heading || is_likely)) {
      fail(ErrorKind::InvalidInput,
           "line {} is ambiguous; remove it if it numbers the columns, as pandas does, or else "
           "write its 0 as +0",
           table.rows[0].line);
    }
    if (!fits_as_heading) return;
  }
  table.heading = table.rows[0];
  table.rows.erase(table.rows.begin());
}

Shape shape_for(const TextTable& table, const Shape& asked) {
  const Shape shape = settled(asked, table.cell_count(), columns_of(table.rows));
  require_not_transposed(table.rows, asked);
  require_whole_rows(table, asked, shape);
  if (has_rows(table, asked)) require_columns_apart(table, asked, shape);
  require_no_index(table, asked);
  return shape;
}

}  // namespace dunnock::cli
