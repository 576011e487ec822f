#include "core/unicode.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>

#include "core/errors.hpp"

namespace dunnock {
namespace {

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
}

std::string from_utf16(std::string_view bytes) {
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail(ErrorKind::Unsupported, "this system can't read UTF-16; save the file as UTF-8");
  }
  std::string text(bytes.size() / 2 * 3, '\0');
  char* from = const_cast<char*>(bytes.data());
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread != 0) {
    fail(ErrorKind::InvalidInput, "the UTF-16 text is damaged at byte {}", bytes.size() - unread);
  }
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::size_t character_size(std::string_view text) {
  const auto byte = [&](std::size_t at) {
    return at < text.size() ? static_cast<unsigned char>(text[at]) : 0xff;
  };
  const int lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  // The second byte's range rules out long forms, surrogates and what is past U+10FFFF.
  const int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  const int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  if (byte(1) < low || byte(1) > high) return 0;
  const std::size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (std::size_t at = 2; at < size; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
  }
  return size;
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = character_size(text);
    result += size == 0 ? "\xef\xbf\xbd" : text.substr(0, size);
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return result;
}

bool is_text(std::string_view bytes) {
  return is_utf16(bytes) || bytes.find('\0') == std::string_view::npos;
}

std::string decode_text(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  std::string text = is_utf16(bytes) ? from_utf16(bytes) : std::string(bytes);
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t size = character_size(rest);
    if (size == 0 || rest[0] == '\0') {
      fail(ErrorKind::InvalidInput,
           "line {} isn't text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8",
           1 + std::count(text.begin(), text.end() - std::ssize(rest), '\n'));
    }
    rest.remove_prefix(size);
  }
  // DOS ended a file with this.
  if (text.ends_with('\x1a')) text.pop_back();
  return text;
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
  return lower;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    lines.push_back(trim(line));
    // A Windows program that writes CRLF to a file in text mode doubles the CR.
    const std::string_view end = text.substr(line.size());
    const std::size_t size = end.starts_with("\r\r\n") ? 3 : end.starts_with("\r\n") ? 2 : 1;
    text = end.substr(std::min(size, end.size()));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

}  // namespace dunnock
