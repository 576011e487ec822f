#include "runtime/guarded.hpp"

namespace dunnock::runtime {
namespace {

// Made while there is memory. Copies of an exception share its message.
const Error kNoMemory(ErrorKind::Limit, "there isn't enough memory");

}  // namespace

void fail_for_memory() { throw Error(kNoMemory); }

}  // namespace dunnock::runtime
