#include "io/console.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "core/unicode.hpp"

namespace dunnock::cli {
namespace {

/// A longer cell pushes the rest of its own row along, instead of widening every row.
constexpr std::size_t kWidestColumn = 48;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }

std::size_t width_of(std::string_view text) {
  return std::count_if(text.begin(), text.end(), starts_character);
}

}  // namespace

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return;
  }
  fail(ErrorKind::File, "can't write to standard output: {}",
       std::generic_category().message(errno));
}

void note(std::string_view text) {
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    std::fprintf(stderr, "%s\n", printable(text.substr(start, end - start)).c_str());
    start = end + 1;
  }
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto code = static_cast<unsigned char>(text[0]);
    const std::size_t size = character_size(text);
    const bool control = code < 0x20 || code == 0x7f ||
                         (code == 0xc2 && size == 2 && static_cast<unsigned char>(text[1]) < 0xa0);
    const bool plain = size != 0 && !control;
    result += plain ? std::string(text.substr(0, size)) : fmt::format("\\x{:02x}", code);
    text.remove_prefix(plain ? size : 1);
  }
  return result;
}

std::string shortened(std::string_view name) {
  if (name.size() <= kWidestColumn) return std::string(name);
  std::size_t size = kWidestColumn - 3;
  while (size > 0 && !starts_character(name[size])) --size;
  return std::string(name.substr(0, size)) + "...";
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string result;
  for (const std::string& part : parts) {
    if (&part != parts.data()) result += separator;
    result += part;
  }
  return result;
}

std::string table(std::string_view alignment, const std::vector<ConsoleRow>& rows,
                  std::string_view indent) {
  std::vector<std::size_t> widths(alignment.size());
  for (const ConsoleRow& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::clamp(width_of(row[column]), widths[column], kWidestColumn);
    }
  }
  std::string result;
  for (const ConsoleRow& row : rows) {
    std::string line(indent);
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - std::min(widths[column], width_of(cell)), ' ');
      line += alignment[column] == '>' ? padding + cell : cell + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    result += line + '\n';
  }
  return result;
}

}  // namespace dunnock::cli
