#include "formats/labels.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <span>

#include "core/errors.hpp"
#include "core/unicode.hpp"

namespace dunnock::formats {
namespace {

using Lines = std::vector<std::string_view>;
using Row = std::vector<std::string_view>;

/// In order of preference, as `heading_of` spells them.
constexpr std::array<std::string_view, 13> kNameHeadings{
    "displayname", "name",   "names", "classname", "classnames", "labelname",  "categoryname",
    "label",       "labels", "class", "classes",   "category",   "description"};
/// The last is what pandas puts above its rows' numbers.
constexpr std::array<std::string_view, 11> kIndexHeadings{
    "classid", "classindex", "labelid", "categoryid", "id", "index",
    "idx",     "class",      "label",   "number",     ""};

/// A spreadsheet puts a name in quotes if it has a comma, and doubles the quotes within.
std::string unquoted(std::string_view name) {
  if (name.size() < 2 || name.front() != '"' || name.back() != '"') return std::string(name);
  std::string result;
  for (size_t at = 1; at + 1 < name.size(); at += name[at] == '"' && name[at + 1] == '"' ? 2 : 1) {
    result += name[at];
  }
  return std::string(trim(result));
}

std::string heading_of(std::string_view field) {
  std::string heading = lower_case(unquoted(field));
  std::erase_if(heading,
                [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return heading;
}

/// Up to `most` fields, the last of which takes the rest of the line.
Row split_row(std::string_view line, char delimiter, size_t most = SIZE_MAX) {
  Row fields;
  bool quoted = false;
  size_t start = 0;
  for (size_t at = 0; at < line.size() && fields.size() + 1 < most; ++at) {
    quoted ^= line[at] == '"';
    if (quoted || line[at] != delimiter) continue;
    fields.push_back(trim(line.substr(start, at - start)));
    start = at + 1;
  }
  fields.push_back(trim(line.substr(start)));
  return fields;
}

/// Whether the line heads a column of names and one of indices.
bool heads_both(std::string_view line, char delimiter) {
  bool names = false;
  bool indices = false;
  for (const std::string_view field : split_row(line, delimiter)) {
    const bool index =
        !indices && !field.empty() && std::ranges::count(kIndexHeadings, heading_of(field)) != 0;
    indices |= index;
    names |= !index && is_heading(field);
  }
  return names && indices;
}

/// Rows with as many fields as the first, which may hold headings. A title above those is left out.
class Table {
 public:
  static std::optional<Table> of(const Lines& lines, char delimiter) {
    Table table;
    const auto headings = std::ranges::find_if(
        lines, [&](std::string_view line) { return heads_both(line, delimiter); });
    for (const std::string_view line :
         std::span(headings == lines.end() ? lines.begin() : headings, lines.end())) {
      if (line.find_first_not_of(delimiter) == std::string_view::npos) continue;
      const size_t columns = table.rows_.empty() ? SIZE_MAX : table.rows_[0].size();
      table.rows_.push_back(split_row(line, delimiter, columns));
      if (table.rows_.back().size() < std::max<size_t>(table.rows_[0].size(), 2))
        return std::nullopt;
    }
    return table.rows_.size() < 2 ? std::nullopt : std::optional(std::move(table));
  }

  /// Nothing if no column stands out as the names.
  [[nodiscard]] std::optional<Labels> labels() const {
    std::vector<size_t> numbers;
    std::vector<size_t> words;
    for (size_t column = 0; column < rows_[0].size(); ++column) {
      const bool numeric = std::all_of(rows_.begin() + 1, rows_.end(), [&](const Row& row) {
        return label_index(unquoted(row[column])).has_value();
      });
      (numeric ? numbers : words).push_back(column);
    }
    std::optional<size_t> names = headed(words, kNameHeadings);
    std::optional<size_t> indices = headed(numbers, kIndexHeadings);
    if (!names) {
      if (numbers.empty() || words.empty()) return std::nullopt;
      if (label_index(unquoted(rows_[0][numbers[0]]))) {
        // With no headings, "3,cat" is a line like any other, and "cat,3" is read here.
        const bool index_last = rows_[0].size() == 2 && numbers[0] == 1;
        return index_last ? std::optional(by_index(entries(0, 1, 0))) : std::nullopt;
      }
      if (words.size() > 1) {
        fail(ErrorKind::InvalidInput,
             "several of its columns might be the classes' names; head the right one 'name'");
      }
      names = words[0];
    }
    std::vector<IndexedLabel> found = entries(*names, indices ? indices : first_of(numbers), 1);
    if (!indices && !std::ranges::is_sorted(found, {}, &IndexedLabel::index)) {
      fail(ErrorKind::InvalidInput,
           "its column '{}' might be the classes' indices; if it is, head it 'index', and if not, "
           "remove it",
           unquoted(rows_[0][numbers[0]]));
    }
    return by_index(std::move(found));
  }

 private:
  static std::optional<size_t> first_of(const std::vector<size_t>& columns) {
    return columns.empty() ? std::nullopt : std::optional(columns[0]);
  }

  [[nodiscard]] std::optional<size_t> headed(const std::vector<size_t>& columns,
                                             std::span<const std::string_view> headings) const {
    for (const std::string_view heading : headings) {
      for (const size_t column : columns) {
        if (heading_of(rows_[0][column]) == heading) return column;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::vector<IndexedLabel> entries(size_t names, std::optional<size_t> indices,
                                                  size_t first_row) const {
    std::vector<IndexedLabel> all;
    for (size_t row = first_row; row < rows_.size(); ++row) {
      const auto index = indices ? label_index(unquoted(rows_[row][*indices])) : std::nullopt;
      all.push_back({index.value_or(all.size()), unquoted(rows_[row][names])});
    }
    return all;
  }

  std::vector<Row> rows_;
};

/// Whether the names are units, as in "1 star" and "5 stars", which only the numbers tell apart.
bool are_units(const std::vector<IndexedLabel>& entries) {
  std::set<std::string_view> stems;
  size_t count = 0;
  for (const IndexedLabel& entry : entries) {
    if (is_placeholder(entry.name)) continue;
    stems.insert(
        std::string_view(entry.name).substr(0, entry.name.size() - entry.name.ends_with('s')));
    ++count;
  }
  return 4 * stems.size() <= 3 * count && count > 1;
}

/// The names by index, if every line is like "3 cat", "3: cat" or "3,cat". Numbers that repeat, or
/// that would leave over half of the classes without a name, are part of the names: "20 km/h".
std::optional<Labels> numbered_lines(const Lines& lines) {
  std::vector<IndexedLabel> entries;
  std::set<size_t> seen;
  bool only_spaces = true;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    const size_t quotes = line.starts_with('"') ? 1 : 0;
    const size_t end = std::min(line.find_first_not_of("0123456789", quotes), line.size());
    const std::optional<size_t> index = label_index(line.substr(quotes, end - quotes));
    if (quotes == 1 && !line.substr(end).starts_with('"')) return std::nullopt;
    const std::string_view rest = line.substr(end + quotes);
    const size_t name = rest.find_first_not_of(" \t:,;|", rest.starts_with(". ") ? 1 : 0);
    if (!index || *index >= 2 * lines.size() || !seen.insert(*index).second || name == 0 ||
        name == std::string_view::npos) {
      return std::nullopt;
    }
    only_spaces &= rest.find_first_not_of(' ') == name;
    entries.push_back({*index, unquoted(rest.substr(name))});
  }
  if (only_spaces && are_units(entries)) return std::nullopt;
  if (only_spaces && !seen.contains(0) &&
      !std::ranges::is_sorted(entries, {}, &IndexedLabel::index)) {
    fail(ErrorKind::InvalidInput,
         "in lines such as '{0} {1}', the number might be the class's index or a part of its name. "
         "For an index, write {0}: {1}; for a name, put each line in double quotes",
         entries[0].index, entries[0].name);
  }
  return by_index(std::move(entries));
}

/// A spreadsheet ends each line with a delimiter for each empty column.
void drop_empty_columns(Lines& lines, char delimiter) {
  const auto ends = [&](std::string_view line) {
    return line.empty() || line.ends_with(delimiter);
  };
  while (!lines.empty() && std::ranges::all_of(lines, ends)) {
    for (std::string_view& line : lines) line = trim(line.substr(0, line.size() - 1));
    while (!lines.empty() && lines.back().empty()) lines.pop_back();
  }
}

Labels line_labels(Lines lines) {
  for (const char delimiter : {';', ','}) drop_empty_columns(lines, delimiter);
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    const std::optional<Table> table = Table::of(lines, delimiter);
    if (auto labels = table ? table->labels() : std::nullopt) return std::move(*labels);
  }
  if (auto labels = numbered_lines(lines)) return std::move(*labels);
  if (lines.size() == 1) lines = split_row(lines[0], ',');
  Labels labels(lines.size());
  std::ranges::transform(lines, labels.begin(), unquoted);
  return labels;
}

}  // namespace

Labels parse_labels(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  std::optional<Labels> labels = document_labels(text);
  if (!labels) labels = line_labels(split_lines(text));
  if (labels->empty()) fail(ErrorKind::InvalidInput, "it holds no labels");
  return std::move(*labels);
}

bool is_placeholder(std::string_view label) {
  constexpr std::array<std::string_view, 10> kPlaceholders{
      "", "???", "n/a", "background", "bg", "dummy", "unlabeled", "unlabelled", "ignore", "void"};
  return std::ranges::count(kPlaceholders, heading_of(label)) != 0;
}

bool is_heading(std::string_view label) {
  return std::ranges::count(kNameHeadings, heading_of(label)) != 0;
}

std::optional<size_t> label_index(std::string_view word) {
  size_t index = 0;
  const auto parsed = std::from_chars(word.data(), word.data() + word.size(), index);
  const bool whole = parsed.ec == std::errc() && parsed.ptr == word.data() + word.size();
  return whole ? std::optional(index) : std::nullopt;
}

Labels by_index(std::vector<IndexedLabel> entries) {
  // Room for an "ignore" class at 255, after however few others.
  const size_t most = 2 * entries.size() + 256;
  std::ranges::sort(entries, {}, &IndexedLabel::index);
  Labels labels;
  for (IndexedLabel& entry : entries) {
    if (entry.index < labels.size()) {
      fail(ErrorKind::InvalidInput, "it names class {} twice", entry.index);
    }
    if (entry.index > most) {
      fail(ErrorKind::InvalidInput, "it has {} labels, so {} can't be the index of a class",
           entries.size(), entry.index);
    }
    labels.resize(entry.index);
    labels.push_back(std::move(entry.name));
  }
  return labels;
}

}  // namespace dunnock::formats
