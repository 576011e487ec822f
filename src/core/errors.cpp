// This file alone holds fmt's formatting code, so the library needs no libfmt at run time.
#define FMT_HEADER_ONLY
#include "core/errors.hpp"

#include <fmt/format.h>

namespace dunnock {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void throw_error(ErrorKind kind, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(kind, format_arguments(pattern, arguments));
}

void rethrow_within(std::string_view where, const Error& error) {
  fail(error.kind(), "{}: {}", where, error.what());
}

}  // namespace dunnock
