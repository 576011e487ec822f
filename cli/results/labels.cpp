#include "results/labels.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "io/console.hpp"
#include "io/text.hpp"

namespace dunnock::cli {
namespace {

/// A spreadsheet puts a name in quotes if it has a comma, and doubles the quotes within.
std::string unquoted(std::string_view name) {
  if (name.size() < 2 || name.front() != '"' || name.back() != '"') return std::string(name);
  std::string result;
  for (std::size_t at = 1; at + 1 < name.size();
       at += name[at] == '"' && name[at + 1] == '"' ? 2 : 1) {
    result += name[at];
  }
  return result;
}

/// The names by index, if every line is like "3 cat", "3: cat" or "3,cat". Numbers that repeat, or
/// that would leave over half of the classes without a name, are part of the names: "20 km/h".
std::optional<Labels> by_index(const std::vector<std::string_view>& lines) {
  Labels labels;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    std::size_t index = 0;
    const auto parsed = std::from_chars(line.data(), line.data() + line.size(), index);
    const std::string_view rest = line.substr(parsed.ptr - line.data());
    const std::size_t name = rest.find_first_not_of(" \t:,;", rest.starts_with(". ") ? 1 : 0);
    if (parsed.ec != std::errc() || index >= 2 * lines.size() || name == 0 ||
        name == std::string_view::npos) {
      return std::nullopt;
    }
    labels.resize(std::max(labels.size(), index + 1));
    if (!labels[index].empty()) return std::nullopt;
    labels[index] = unquoted(rest.substr(name));
  }
  return labels;
}

bool is_placeholder(const std::string& label) {
  constexpr std::array<std::string_view, 8> kPlaceholders{
      "", "???", "n/a", "N/A", "background", "__background__", "_background_", "dummy"};
  return std::ranges::find(kPlaceholders, label) != kPlaceholders.end();
}

}  // namespace

Labels decode_labels(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  const std::vector<std::string_view> lines = split_lines(text);
  if (lines.empty()) fail(ErrorKind::InvalidInput, "it holds no labels");
  if (std::optional<Labels> indexed = by_index(lines)) return std::move(*indexed);
  Labels labels(lines.size());
  std::ranges::transform(lines, labels.begin(), unquoted);
  return labels;
}

Labels labels_for(const Labels& labels, std::int64_t classes) {
  if (std::ssize(labels) <= classes || classes < 1) {
    return std::ssize(labels) == classes ? labels : Labels{};
  }
  if (std::ssize(labels) == classes + 1 && is_placeholder(labels[0])) {
    return {labels.begin() + 1, labels.end()};
  }
  // Blank lines alone may be the surplus, and a "background" among them a real class.
  Labels named = labels;
  std::erase(named, "");
  if (std::ssize(named) != classes) std::erase_if(named, is_placeholder);
  return std::ssize(named) == classes ? named : Labels{};
}

std::string name_of(const Labels& labels, std::int64_t index) {
  const bool named = index >= 0 && index < std::ssize(labels) && !labels[index].empty();
  return named ? labels[index] : fmt::format("class {}", index);
}

}  // namespace dunnock::cli
