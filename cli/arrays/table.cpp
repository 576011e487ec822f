#include "arrays/table.hpp"

#include <algorithm>
#include <array>

#include "core/types.hpp"
#include "core/unicode.hpp"
#include "io/console.hpp"

namespace dunnock::cli {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kDelimiters = ",;\t";
/// What parts numbers however commas are read. Not parentheses: to accountants, (2) is -2.
constexpr std::string_view kGaps = " \t;[]{}";
constexpr std::string_view kGapsAndComma = " \t;[]{},";
constexpr auto kNone = std::string_view::npos;

bool contains(std::string_view text, char character) { return text.find(character) != kNone; }

/// Where the word at `start` ends: at the first of `separators` that isn't within its quotes.
std::size_t end_of_word(std::string_view text, std::size_t start, std::string_view separators) {
  const std::size_t closing =
      text.substr(start).starts_with('"') ? text.find('"', start + 1) : kNone;
  return std::min(text.find_first_of(separators, closing == kNone ? start : closing), text.size());
}

/// The words between `separators`, with any quotes.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> words;
  for (std::size_t start = text.find_first_not_of(separators); start != kNone;) {
    const std::size_t end = end_of_word(text, start, separators);
    words.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

std::string_view unquoted(std::string_view word) {
  word = trim(word);
  const bool is_quoted = word.size() > 2 && word.starts_with('"') && word.ends_with('"');
  return is_quoted ? trim(word.substr(1, word.size() - 2)) : word;
}

/// What programs write where a row has no number.
bool stands_for_value(std::string_view word) {
  constexpr std::array<std::string_view, 16> kWords{
      "\"\"", "-",    "?",    "NA",   "N/A",  "n/a",   "null",  "NULL",
      "None", "<NA>", "true", "True", "TRUE", "false", "False", "FALSE"};
  const bool is_error = word.starts_with('#') && (word == "#N/A" || word.ends_with('!'));
  return is_error || std::ranges::count(kWords, unquoted(word)) != 0;
}

/// A number behind a few marks, such as a typeset minus or "<", is bad data and no name.
bool is_like_number(std::string_view field) {
  constexpr std::size_t kMostMarkBytes = 5;
  const auto is_letter = [](char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; };
  const std::string_view word = unquoted(field);
  std::size_t digit = word.find_first_of(kDigits);
  // Full-width digits, as East Asian keyboards type them.
  for (char last = '\x90'; last != '\x9a'; ++last) {
    digit = std::min(digit, word.find(std::string{'\xef', '\xbc', last}));
  }
  return parse_number<double>(word) ||
         (digit <= kMostMarkBytes && std::ranges::none_of(word.substr(0, digit), is_letter));
}

/// Between delimiters, a name may have a number in it, as "Lead 1" has.
std::vector<std::string_view> names_or_words(std::string_view line) {
  const bool has_fields =
      line.find_first_of(kDelimiters) != kNone && line.find_first_of("[{") == kNone;
  return split(line, has_fields ? kDelimiters : kGapsAndComma);
}

/// A comment's mark stands apart, unlike that of a spreadsheet's "#N/A".
std::string_view without_comment(std::string_view line) {
  const std::size_t mark = line.find('#');
  const bool apart = mark != kNone &&
                     (mark + 1 == line.size() || line.find_first_of(" \t#", mark + 1) == mark + 1);
  return apart ? line.substr(0, mark) : line;
}

/// Whether the character has something on both sides of it.
bool parts_fields(std::string_view line, char delimiter) {
  const std::size_t found = line.find(delimiter, line.find_first_not_of(kGapsAndComma));
  return found != kNone && found < line.find_last_not_of(kGapsAndComma);
}

/// How many numbers the line has, if it is "0,1,2" and so on. Otherwise 0.
std::int64_t column_numbers(std::string_view line) {
  std::int64_t count = 0;
  for (const std::string_view word : split(line, " ,;\t")) {
    if (unquoted(word) != std::to_string(count++)) return 0;
  }
  return count;
}

[[noreturn]] void empty_field(const TableRow& row) {
  fail(ErrorKind::InvalidInput, "line {} has an empty field; give a number for it", row.line);
}

/// Removes an empty first field, and gives the delimiter that followed it. Otherwise gives 0.
char take_empty_field(std::string_view& line) {
  const std::size_t at = line.starts_with("\"\"") ? 2 : 0;
  if (at == line.size() || !contains(kDelimiters, line[at])) return 0;
  const char delimiter = line[at];
  line.remove_prefix(at + 1);
  return delimiter;
}

/// pandas and R write the rows' labels first, under an empty heading.
void drop_index(TextTable& table) {
  std::string_view first = table.rows[0].text;
  if (table.rows.size() > 1 && take_empty_field(first) != 0 && column_numbers(first) > 0) {
    table.heading = table.rows[0];
    table.rows.erase(table.rows.begin());
  }
  // A title that stands in a later column is no such heading.
  const auto fields = [](std::string_view line, char delimiter) {
    return split(line, {&delimiter, 1}).size();
  };
  std::string_view names = table.heading.text;
  const char delimiter = take_empty_field(names);
  if (delimiter == 0 || fields(names, delimiter) + 1 != fields(table.rows[0].text, delimiter))
    return;
  table.heading.text = names;
  table.delimiter = delimiter;
  for (TableRow& row : table.rows) {
    const std::size_t end = end_of_word(row.text, 0, {&delimiter, 1});
    row.text.remove_prefix(std::min(end + 1, row.text.size()));
    if (row.text.find_first_not_of(kGapsAndComma) == kNone) {
      empty_field(row);
    }
  }
}

char delimiter_of(const TextTable& table) {
  if (table.has_brackets) return 0;
  for (const char delimiter : {';', '\t'}) {
    const auto has_it = [&](const TableRow& row) { return parts_fields(row.text, delimiter); };
    if (std::ranges::any_of(table.rows, has_it)) return delimiter;
  }
  return split(table.heading.text, ",").size() > 1 ? ',' : 0;
}

/// A gap in a row would move every later number to another place.
void require_no_empty_field(const TableRow& row) {
  char last = ',';
  for (const char character : row.text.substr(0, row.text.find_last_not_of(kGapsAndComma))) {
    if (character == ' ' || character == '\t') continue;
    if ((character == ',' || character == ';') && (last == ',' || last == ';')) {
      empty_field(row);
    }
    last = character;
  }
}

/// A row may end in a delimiter, unless a name stands over the empty field. A tab there is trimmed.
void require_no_empty_column(const TextTable& table) {
  const TableRow& row = table.rows[0];
  if (table.delimiter != '\t' && !row.text.ends_with(table.delimiter)) return;
  if (split(table.heading.text, {&table.delimiter, 1}).size() > row.cells.size()) empty_field(row);
}

[[noreturn]] void ambiguous(const TableRow& row, std::string_view text) {
  fail(ErrorKind::InvalidInput,
       "line {}: '{}' is ambiguous; write decimals with a point, no mark between thousands, and a "
       "space after each comma that parts two numbers",
       row.line, shortened(text));
}

/// Whether the text starts as "1,234" does, with that mark between its thousands.
bool starts_with_thousands(std::string_view text, char mark) {
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  const std::size_t at = text.find_first_not_of(kDigits);
  return at >= 1 && at <= 3 && text[0] != '0' && text[at] == mark &&
         std::min(text.find_first_not_of(kDigits, at + 1), text.size()) == at + 4;
}

/// Whether it is like "1,234.5", "1,234,567" or "1.234,5".
bool has_thousands(std::string_view word) {
  if (starts_with_thousands(word, '.')) return word.rfind('.') < word.find(',');
  return starts_with_thousands(word, ',') && word.find(',') != word.find_last_of(",.");
}

bool may_have_decimal_comma(std::string_view word) {
  const std::size_t comma = word.find(',');
  return comma > 0 && word.find_first_of(kDigits, comma) == comma + 1 &&
         parse_number<double>(pointed(word));
}

/// Whether "1,5" is two numbers. If neither the table nor the shape tells, this throws.
bool commas_part_numbers(const TextTable& table, DataType type, const Shape& shape) {
  if (table.delimiter == ',' || (table.delimiter == 0 && !is_float(type))) return true;
  std::int64_t words = 0;
  std::int64_t commas = 0;
  TableRow example;
  for (const TableRow& row : table.rows) {
    for (const std::string_view word : split(row.text, kGaps)) {
      ++words;
      if (table.delimiter == 0 && contains(word, '.')) return true;
      if (!contains(word, ',')) continue;
      // Between delimiters, "1.234,5" is one number, though not one that is read.
      if (table.delimiter != 0 && has_thousands(word)) ambiguous(row, word);
      if (!may_have_decimal_comma(word)) return true;
      if (commas++ == 0) example = {row.line, word};
    }
  }
  if (commas == 0 || table.delimiter != 0) return false;
  const auto fits = [&, numbered = table.numbered_columns()](std::int64_t count) {
    return can_hold(shape, count) || can_hold(shape, count - numbered);
  };
  if (!fits(words)) return true;
  if (!fits(words + commas)) return false;
  const bool is_column = words == std::ssize(table.rows);
  const bool has_name = !table.heading.text.empty();
  if (is_column && words == commas &&
      ((words == 1 && !has_name) || (shape.rank() > 1 && shape[-1] == 2))) {
    return true;
  }
  if (is_column && has_name) return false;
  ambiguous(example, example.text);
}

/// Commas in cells must be decimal commas. They might mark thousands if other cells have points, or
/// if all have three digits after them, unless that is how a semicolon CSV writes every number.
void require_decimal_commas(const TextTable& table, DataType type) {
  TableRow example;
  bool has_points = false;
  bool like_thousands = true;
  bool in_every_cell = true;
  const std::size_t numbered_line = table.numbered_columns() > 0 ? table.rows[0].line : 0;
  for (const TableRow& row : table.rows) {
    for (const std::string_view cell : row.cells) {
      has_points |= contains(cell, '.');
      if (!contains(cell, ',')) {
        in_every_cell &= row.line == numbered_line;
        continue;
      }
      like_thousands &= starts_with_thousands(cell, ',');
      if (example.text.empty()) example = {row.line, cell};
    }
  }
  const bool is_style = table.delimiter == ';' && is_float(type) && in_every_cell;
  if (!example.text.empty() && (has_points || (like_thousands && !is_style))) {
    ambiguous(example, example.text);
  }
}

/// Where something else parts the columns, the space in "1 234" may mark thousands.
void require_no_spaced_thousands(const TableRow& row) {
  for (const std::string_view field : split(row.text, kDelimiters)) {
    if (starts_with_thousands(trim(field), ' ')) ambiguous(row, trim(field));
  }
}

}  // namespace

std::int64_t TextTable::cell_count() const {
  std::int64_t count = 0;
  for (const TableRow& row : rows) count += std::ssize(row.cells);
  return count;
}

bool TextTable::has_names() const {
  return split(heading.text, kDelimiters).size() == rows[0].cells.size() ||
         split(heading.text, " \t").size() == rows[0].cells.size();
}

std::int64_t TextTable::numbered_columns() const {
  if (rows.size() < 2 || has_brackets) return 0;
  const std::int64_t count = column_numbers(rows[0].text);
  // Under names, they are data.
  const bool is_named =
      heading.line + 1 == rows[0].line && std::ssize(split(heading.text, kDelimiters)) == count;
  return is_named ? 0 : count;
}

TextTable find_rows(std::string_view text) {
  TextTable table;
  std::size_t number = 0;
  bool has_numbers = false;
  for (const std::string_view whole : split_lines(text)) {
    ++number;
    const std::string_view line = without_comment(whole);
    if (line.find_first_not_of(kGapsAndComma) == kNone) continue;
    if (!has_numbers) {
      const std::vector<std::string_view> words = names_or_words(line);
      has_numbers = std::ranges::any_of(words, is_like_number);
      if (!has_numbers && !std::ranges::all_of(words, stands_for_value)) {
        table = {.heading = {number, line}};
        continue;
      }
    }
    table.rows.push_back({number, line});
    table.has_brackets |= line.find_first_of("[]{}") != kNone;
  }
  if (table.rows.empty())
    fail(ErrorKind::InvalidInput, "expected numbers, found text that has none");
  drop_index(table);
  if (table.delimiter == 0) table.delimiter = delimiter_of(table);
  return table;
}

void split_cells(TextTable& table, DataType type, const Shape& shape) {
  const bool by_commas = commas_part_numbers(table, type, shape);
  for (TableRow& row : table.rows) {
    require_no_empty_field(row);
    if (!table.has_brackets && (table.delimiter != 0 || contains(row.text, ','))) {
      require_no_spaced_thousands(row);
    }
    row.cells = split(row.text, by_commas ? kGapsAndComma : kGaps);
    std::ranges::transform(row.cells, row.cells.begin(), unquoted);
  }
  require_decimal_commas(table, type);
  require_no_empty_column(table);
}

bool has_decimals(const TextTable& table) {
  const bool has_columns = table.delimiter == ';' || table.delimiter == '\t';
  return std::ranges::any_of(table.rows, [&](const TableRow& row) {
    const auto is_decimal = [](std::string_view word) {
      return contains(word, ',') && may_have_decimal_comma(unquoted(word));
    };
    return contains(row.text, '.') ||
           std::ranges::any_of(split(row.text, has_columns ? kGaps : kGapsAndComma), is_decimal);
  });
}

std::int64_t known_count(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = std::abs(shape[axis]);
  return shape.has_rank() ? shape.element_count() : 1;
}

bool can_hold(const Shape& shape, std::int64_t count) {
  const std::int64_t known = known_count(shape);
  return shape.is_static() || known == 0 ? count == known : count % known == 0;
}

std::string pointed(std::string_view cell) {
  std::string text(cell);
  std::ranges::replace(text, ',', '.');
  return text;
}

}  // namespace dunnock::cli
