#include "labels.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "console.hpp"
#include "files.hpp"

namespace dunnock::cli {
namespace {

/// A larger leading number is part of the name, as in a list of catalogue numbers.
constexpr std::size_t kLargestIndex = 1'000'000;

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// The trimmed lines, whichever way they end, less any blank ones after the last.
std::vector<std::string> split_lines(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.emplace_back(trim(line));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

/// The names by index, if every line is like "3 cat", "3: cat" or "3,cat".
std::optional<std::vector<std::string>> by_index(const std::vector<std::string>& lines) {
  std::vector<std::string> labels;
  for (const std::string_view line : lines) {
    if (line.empty()) continue;
    std::size_t index = 0;
    const auto parsed = std::from_chars(line.data(), line.data() + line.size(), index);
    const std::string_view rest = line.substr(parsed.ptr - line.data());
    const std::size_t name = rest.find_first_not_of(" \t:,;");
    if (parsed.ec != std::errc() || index < labels.size() || index > kLargestIndex || name == 0 ||
        name == std::string_view::npos) {
      return std::nullopt;
    }
    labels.resize(index);
    labels.emplace_back(rest.substr(name));
  }
  return labels;
}

}  // namespace

std::vector<std::string> read_labels(const std::filesystem::path& path) {
  const std::string bytes = read_file(path);
  std::string_view text = bytes;
  if (text.find('\0') != std::string_view::npos) {
    fail(ErrorKind::InvalidInput, "{}: expected UTF-8 text, found UTF-16 or binary data",
         path.string());
  }
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  const std::vector<std::string> lines = split_lines(text);
  if (lines.empty()) fail(ErrorKind::InvalidInput, "{}: it holds no labels", path.string());
  return by_index(lines).value_or(lines);
}

std::span<const std::string> labels_for(std::span<const std::string> labels, std::int64_t classes) {
  constexpr std::array<std::string_view, 5> kPlaceholders{"", "???", "background", "__background__",
                                                          "dummy"};
  if (std::ssize(labels) == classes + 1 &&
      std::find(kPlaceholders.begin(), kPlaceholders.end(), labels[0]) != kPlaceholders.end()) {
    return labels.subspan(1);
  }
  return std::ssize(labels) == classes ? labels : std::span<const std::string>{};
}

}  // namespace dunnock::cli
