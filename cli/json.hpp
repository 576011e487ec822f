#pragma once

#include <string>
#include <string_view>

namespace dunnock::cli {

/// `text` with U+FFFD for whatever isn't UTF-8, as it appears in the JSON.
std::string valid_utf8(std::string_view text);

}  // namespace dunnock::cli
