#include "arrays/numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/types.hpp"
#include "io/console.hpp"
#include "io/text.hpp"

namespace dunnock::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";
/// What parts numbers however commas are read. Not parentheses: to accountants, (2) is -2.
constexpr std::string_view kGaps = " \t;[]{}";
constexpr std::string_view kGapsAndComma = " \t;[]{},";
constexpr auto kNone = std::string_view::npos;

struct Line {
  std::size_t number = 0;
  std::string_view text{};
  /// The numbers on it, once they have been read.
  std::int64_t count = 0;
};

template <typename T>
std::optional<T> parse(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  T value{};
  const auto parsed = std::from_chars(word.data(), word.data() + word.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != word.data() + word.size()) return std::nullopt;
  return value;
}

/// The words between `separators`, each without the quotes around it.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(separators); start != kNone;) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    std::string_view word = text.substr(start, end - start);
    if (word.size() > 2 && word.starts_with('"') && word.ends_with('"')) {
      word = word.substr(1, word.size() - 2);
    }
    words.push_back(word);
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

/// A number behind a few marks, such as a typeset minus or "<", is bad data and no heading.
bool is_heading(std::string_view line) {
  return std::ranges::none_of(split(line, kGapsAndComma), [](std::string_view word) {
    constexpr std::size_t kMostMarkBytes = 5;
    const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
    const std::size_t digit = word.find_first_of(kDigits);
    return parse<double>(word) ||
           (digit <= kMostMarkBytes && std::ranges::none_of(word.substr(0, digit), is_letter));
  });
}

/// A comment's mark stands apart, unlike that of a spreadsheet's "#N/A".
std::string_view without_comment(std::string_view line) {
  const std::size_t mark = line.find('#');
  const bool apart = mark != kNone &&
                     (mark + 1 == line.size() || line.find_first_of(" \t#", mark + 1) == mark + 1);
  return apart ? line.substr(0, mark) : line;
}

/// The lines that hold numbers: all but comments, empty rows, and headings above the first.
std::vector<Line> rows_of(std::string_view text) {
  std::vector<Line> rows;
  std::size_t number = 0;
  for (const std::string_view whole : split_lines(text)) {
    ++number;
    const std::string_view line = without_comment(whole);
    if (line.find_first_not_of(kGapsAndComma) == kNone) continue;
    if (!rows.empty() || !is_heading(line)) rows.push_back({number, line});
  }
  if (rows.empty()) fail(ErrorKind::InvalidInput, "expected numbers, found text that has none");
  return rows;
}

/// A gap in a row would move every later number to another place.
void require_no_empty_field(const Line& row) {
  char last = ',';
  for (const char character : row.text.substr(0, row.text.find_last_not_of(kGapsAndComma))) {
    if (character == ' ' || character == '\t') continue;
    if ((character == ',' || character == ';') && (last == ',' || last == ';')) {
      fail(ErrorKind::InvalidInput, "line {} has an empty field; give a number for it", row.number);
    }
    last = character;
  }
}

/// The count that a shape's known dimensions need.
std::int64_t known_count(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
  return shape.has_rank() ? shape.element_count() : 1;
}

bool can_hold(const Shape& shape, std::int64_t count) {
  const std::int64_t known = known_count(shape);
  return shape.is_static() || known == 0 ? count == known : count % known == 0;
}

/// Drops a first line of "0,1,2" above decimals, which is how pandas heads unnamed columns.
void drop_column_numbers(std::vector<Line>& rows, const Shape& shape) {
  if (rows.size() < 2 || rows[1].text.find('.') == kNone) return;
  std::int64_t columns = 0;
  for (const std::string_view word : split(rows[0].text, ",;\t")) {
    if (word != std::to_string(columns++)) return;
  }
  if (columns < 2 || std::ranges::count(rows[1].text, '.') != columns) return;
  const std::int64_t count = columns * std::ssize(rows);
  if (!can_hold(shape, count - columns)) return;
  if (can_hold(shape, count)) {
    fail(ErrorKind::InvalidInput,
         "line {} is ambiguous; remove it if it numbers the columns, or else write its 0 as 0.0",
         rows[0].number);
  }
  rows.erase(rows.begin());
}

/// Whether "1,5" is one and a half. Only the shape can tell, and where it can't, this throws.
bool has_decimal_commas(const std::vector<Line>& rows, const Shape& shape) {
  std::int64_t cells = 0;
  std::int64_t commas = 0;
  bool like_thousands = true;
  Line example;
  for (const Line& row : rows) {
    for (const std::string_view cell : split(row.text, kGaps)) {
      ++cells;
      const std::size_t comma = cell.find(',');
      if (cell.find('.') != kNone) return false;
      if (comma == kNone) continue;
      if (comma == 0 || comma + 1 == cell.size() || comma != cell.rfind(',')) return false;
      if (kDigits.find(cell[comma + 1]) == kNone) return false;
      const std::string_view units = cell.substr(0, comma).substr(cell[0] == '-' ? 1 : 0);
      like_thousands &= cell.size() == comma + 4 && units.size() <= 3 && !units.starts_with('0');
      if (commas++ == 0) example = {row.number, cell};
    }
  }
  if (commas == 0 || !can_hold(shape, cells)) return false;
  if (!can_hold(shape, cells + commas)) {
    if (!like_thousands) return true;
  } else if (cells == commas && cells == std::ssize(rows) &&
             (cells == 1 || (shape.rank() > 1 && shape[-1] == 2))) {
    return false;
  }
  fail(ErrorKind::InvalidInput,
       "line {}: '{}' is ambiguous; write decimals with a point, no mark between thousands, and a "
       "space after each comma that parts two numbers",
       example.number, shortened(example.text));
}

/// `shape` with its dynamic sizes set. `columns` is each line's count, or 0 if they differ.
Shape settled(Shape shape, std::int64_t count, std::int64_t columns) {
  if (!can_hold(shape, count)) {
    fail(ErrorKind::InvalidInput, "expected {}{} numbers for the shape {}, found {}",
         shape.is_static() ? "" : "a multiple of ", known_count(shape), to_string(shape), count);
  }
  const bool table = columns > 1 && columns < count;
  if (!shape.has_rank()) return table ? Shape{count / columns, columns} : Shape{count};
  const bool fixed_rows = shape.rank() > 1 && shape[-2] != kDynamic;
  if (table && shape.rank() > 1 && shape[-1] == kDynamic) {
    Shape by_lines = shape;
    by_lines[-1] = columns;
    if (can_hold(by_lines, count)) shape = by_lines;
  }
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == kDynamic) shape[axis] = count / known_count(shape);
  }
  if (table && fixed_rows && columns != shape[-1] && columns == shape[-2] &&
      count / columns == shape[-1]) {
    fail(ErrorKind::InvalidInput, "expected {} lines of {} numbers, found {} of {}; transpose them",
         shape[-2], shape[-1], shape[-1], shape[-2]);
  }
  return shape;
}

/// Where the count sets the number of rows, it can't show that a table has a column too many or too
/// few. So each line must hold whole inner axes of `shape`, or else all must hold one number.
void require_whole_rows(const std::vector<Line>& rows, const Shape& asked, const Shape& shape) {
  if (asked.rank() < 2 || known_count(asked) == shape.element_count()) return;
  if (std::find(asked.begin(), asked.end() - 1, kDynamic) == asked.end() - 1) return;
  const auto suits = [&](std::int64_t count) {
    for (int axis = 0; axis <= shape.rank(); ++axis) {
      if (count == product(shape, axis, shape.rank())) return true;
    }
    return false;
  };
  const bool ragged = std::ranges::count(rows, rows[0].count, &Line::count) != std::ssize(rows);
  const bool as_first = suits(rows[0].count) || (ragged && asked[-1] == kDynamic);
  const std::int64_t expected = as_first ? rows[0].count : shape[-1];
  for (const Line& row : rows) {
    if (row.count == expected) continue;
    fail(ErrorKind::InvalidInput,
         "line {}: expected {} numbers for a row of {}, found {}; if lines aren't rows, set the "
         "sizes with --shape",
         row.number, expected, to_string(asked), row.count);
  }
}

/// The bits of `word` as an integer of `type`, or as a double if that is a float type.
std::optional<std::uint64_t> bits_of(std::string_view word, DataType type) {
  const std::optional<double> real = parse<double>(word);
  if (!real) return std::nullopt;
  if (is_float(type)) {
    // The least magnitudes that round to infinity.
    const double largest = type == DataType::Float16    ? 65520
                           : type == DataType::BFloat16 ? 0x1.ffp127
                           : type == DataType::Float32  ? 0x1.ffffffp127
                                                        : HUGE_VAL;
    if (std::isfinite(*real) && std::abs(*real) >= largest) return std::nullopt;
    std::uint64_t bits = 0;
    std::memcpy(&bits, &*real, sizeof bits);
    return bits;
  }
  if (const auto large = parse<std::uint64_t>(word); large && type == DataType::UInt64)
    return large;
  std::optional<std::int64_t> whole = parse<std::int64_t>(word);
  if (!whole && std::abs(*real) < 0x1p53 && *real == std::floor(*real)) {
    whole = static_cast<std::int64_t>(*real);
  }
  if (!whole || *whole < range_of(type).low || *whole > range_of(type).high) return std::nullopt;
  return *whole;
}

}  // namespace

Tensor decode_numbers(std::string_view bytes, DataType type, const Shape& shape) {
  const std::string text = decode_text(bytes);
  std::vector<Line> rows = rows_of(text);
  drop_column_numbers(rows, shape);
  const bool decimal_commas = is_float(type) && has_decimal_commas(rows, shape);
  std::vector<std::uint64_t> values;
  std::int64_t columns = 0;
  for (Line& row : rows) {
    require_no_empty_field(row);
    const auto words = split(row.text, decimal_commas ? kGaps : kGapsAndComma);
    row.count = std::ssize(words);
    columns = values.empty() || columns == row.count ? row.count : 0;
    for (const std::string_view word : words) {
      std::string pointed(word);
      std::ranges::replace(pointed, ',', '.');
      const std::optional<std::uint64_t> bits = bits_of(pointed, type);
      if (!bits) {
        fail(ErrorKind::InvalidInput, "line {}: expected a number that {} can hold, found '{}'",
             row.number, to_string(type), shortened(word));
      }
      values.push_back(*bits);
    }
  }
  const Tensor tensor(is_float(type) ? DataType::Float64 : type,
                      settled(shape, std::ssize(values), columns));
  require_whole_rows(rows, shape, tensor.shape());
  const std::size_t size = size_of(tensor.type());
  for (std::size_t index = 0; index < values.size(); ++index) {
    std::memcpy(&tensor.mutable_bytes()[index * size], &values[index], size);
  }
  return is_float(type) ? quantize(tensor, type) : tensor;
}

bool has_decimal_point(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  return std::ranges::any_of(rows_of(text),
                             [](const Line& row) { return row.text.find('.') != kNone; });
}

}  // namespace dunnock::cli
