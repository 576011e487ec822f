#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dunnock::cli {

/// A text file's contents as UTF-8, without a byte-order mark. That mark tells UTF-16 apart.
std::string decode_text(std::string_view bytes);

/// `text` without spaces and tabs at either end.
std::string_view trim(std::string_view text);

/// The lines, whichever way they end, less any blank ones after the last.
std::vector<std::string_view> split_lines(std::string_view text);

}  // namespace dunnock::cli
