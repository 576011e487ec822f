#include "core/foreign.hpp"

#include <exception>
#include <new>

#include "core/errors.hpp"

namespace dunnock {

void rethrow_foreign(std::string_view who, ErrorKind kind) {
  // A thread that is being ended unwinds with no C++ exception, and must not be stopped.
  if (!std::current_exception()) throw;
  try {
    throw;
  } catch (const Error& error) {
    rethrow_within(who, error);
  } catch (const std::bad_alloc&) {
    fail(ErrorKind::Limit, "{}: there isn't enough memory", who);
  } catch (const std::exception& error) {
    fail(kind, "{}: {}", who, error.what());
  } catch (...) {
    fail(kind, "{} threw something that isn't a std::exception", who);
  }
}

}  // namespace dunnock
