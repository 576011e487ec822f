#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dunnock {

/// The bytes in the UTF-8 character that starts `text`, or 0 if none does.
std::size_t character_size(std::string_view text);

/// `text` with U+FFFD for each byte that isn't UTF-8.
std::string valid_utf8(std::string_view text);

/// Whether the bytes could be text, as those of images and archives can't.
bool is_text(std::string_view bytes);

/// A text file's contents as UTF-8, without a byte-order mark. That mark tells UTF-16 apart.
std::string decode_text(std::string_view bytes);

/// `text` without spaces and tabs at either end.
std::string_view trim(std::string_view text);

/// `text` with its ASCII letters in lower case.
std::string lower_case(std::string_view text);

/// The trimmed lines, whichever way they end, less any blank ones after the last.
std::vector<std::string_view> split_lines(std::string_view text);

}  // namespace dunnock
