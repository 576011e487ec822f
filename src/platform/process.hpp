#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace dunnock::platform {

/// The running program's file, with links resolved. It is empty if that can't be found.
std::filesystem::path program_path();

bool is_main_thread();

/// Since some fixed moment. It lags by a few milliseconds, and costs a few nanoseconds.
std::int64_t coarse_milliseconds();

/// The process's memory, now and at its greatest, or 0 if the system doesn't say.
std::int64_t resident_bytes();
std::int64_t peak_resident_bytes();

/// From now on, malloc keeps large blocks that are freed, and doesn't fault their pages in again
/// for each picture. It holds for the whole process, so it is for programs and not for the library.
void keep_freed_memory();

/// The descriptor of a new file that has no path and lies in memory, or -1 with errno set.
int open_memory_file();

/// The path of the file that is open as `descriptor`, or an empty one. It lies in `buffer`,
/// followed by a zero byte. A signal handler may call it.
std::string_view path_of_descriptor(int descriptor, std::span<char> buffer);

}  // namespace dunnock::platform
