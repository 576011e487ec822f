#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "dunnock/error.hpp"

namespace dunnock {

/// fmt::vformat, compiled once for the whole library.
std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);
[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view pattern, fmt::format_args arguments);

/// fmt 9 has only the conversion, which fmt 12 deprecates.
template <typename Pattern>
fmt::string_view pattern_text(const Pattern& pattern) {
  if constexpr (requires { pattern.get(); }) {
    return pattern.get();
  } else {
    return pattern;
  }
}

template <typename... Arguments>
std::string text(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_arguments(pattern_text(pattern), fmt::make_format_args(arguments...));
}

template <typename... Arguments>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Arguments&...> pattern,
                       const Arguments&... arguments) {
  throw_error(kind, pattern_text(pattern), fmt::make_format_args(arguments...));
}

template <typename... Arguments>
[[noreturn]] void invalid(fmt::format_string<const Arguments&...> pattern,
                          const Arguments&... arguments) {
  throw_error(ErrorKind::InvalidModel, pattern_text(pattern), fmt::make_format_args(arguments...));
}

template <typename... Arguments>
[[noreturn]] void unsupported(fmt::format_string<const Arguments&...> pattern,
                              const Arguments&... arguments) {
  throw_error(ErrorKind::Unsupported, pattern_text(pattern), fmt::make_format_args(arguments...));
}

/// Throws `error` again, with `where` before its message.
[[noreturn]] void rethrow_within(std::string_view where, const Error& error);

}  // namespace dunnock
