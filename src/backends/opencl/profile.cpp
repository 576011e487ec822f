#include "backends/opencl/profile.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"

namespace dunnock::opencl {
namespace {

constexpr std::array<Profile, 4> kProfiles{{
    // A thread may have 255 registers.
    {"desktop", 72, true, true, false, 256, 512},
    // A thread has 64 registers, and local memory is ordinary memory.
    {"mali", 16, false, false, false, 64, 256},
    // Waves have 64 or 128 items, and fewer run at once as each takes more registers.
    {"adreno", 32, true, false, false, 128, 512},
    {"processor", 32, false, false, true, 64, 64},
}};

}  // namespace

const Profile& profile_named(std::string_view name) {
  const auto* found = std::ranges::find(kProfiles, name, &Profile::name);
  if (found == kProfiles.end()) {
    fail(ErrorKind::Backend,
         "there is no device profile \"{}\"; there are desktop, mali, adreno and processor", name);
  }
  return *found;
}

const Profile& profile_for(std::string_view device_name, bool is_gpu, bool has_local_memory,
                           bool is_embedded) {
  const auto names = [&](std::string_view part) {
    return device_name.find(part) != std::string_view::npos;
  };
  if (!is_gpu) return profile_named("processor");
  // Mesa's name for an Adreno 630 is FD630.
  if (names("Adreno") || device_name.starts_with("FD")) return profile_named("adreno");
  // Mali's is the most modest, so it also serves the other small GPUs.
  const bool is_small = names("Mali") || names("PowerVR") || names("V3D") || names("Vivante");
  return profile_named(is_small || is_embedded || !has_local_memory ? "mali" : "desktop");
}

}  // namespace dunnock::opencl
