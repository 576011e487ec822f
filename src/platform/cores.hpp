#pragma once

// What Linux says of the cores. `root` is the folder that holds /sys and /proc.

#include <filesystem>
#include <thread>
#include <vector>

namespace dunnock::platform {

/// Those in this thread's affinity mask.
std::vector<int> allowed_cores();

/// Holds the thread to these cores, if the system will.
void set_affinity(std::thread& thread, const std::vector<int>& cores);

/// `cores` less the processor's little ones, unless those are all of them. Middle ones stay.
std::vector<int> fast_cores(const std::vector<int>& cores, const std::filesystem::path& root);

/// One for each physical core among `cores`, up to the control group's quota, and at least 1.
int useful_threads(const std::vector<int>& cores, const std::filesystem::path& root);

/// The bytes in a second-level cache, which several cores may share. It is 0 or less if the C
/// library doesn't know, as on AArch64.
long second_level_cache_bytes();

}  // namespace dunnock::platform
