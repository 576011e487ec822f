#pragma once

namespace dunnock::cli {

/// From now on, a closed pipe or a limit on file size fails the write, instead of ending the
/// process; and a request to end, such as Ctrl-C, first removes any half-written file.
void handle_signals();

}  // namespace dunnock::cli
