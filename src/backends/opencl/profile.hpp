#pragma once

// What suits a family of devices, beyond what they report.

#include <cstdint>
#include <string_view>

namespace dunnock::opencl {

/// Of 32 bits, in a compute unit of a large GPU.
inline constexpr int64_t kRegistersInUnit = 65536;

struct Profile {
  std::string_view name;
  /// The 32-bit sums that an item may keep, and still leave registers for its operands.
  int most_sums = 16;
  /// Whether local memory is on the chip. If it isn't, a product's sums are never split through it.
  bool has_local_memory = false;
  /// Whether it is a large GPU. Its operands are best shared through local memory, and a launch
  /// costs it more than a small layer does.
  bool is_large = false;
  /// Whether its drivers run a work-group as a loop, so that unrolling only slows their compilers.
  bool is_processor = false;
  int group_size = 64;
  /// The items that keep a compute unit busy.
  int items_per_unit = 256;
};

/// Throws ErrorKind::Backend if there is none of this name.
const Profile& profile_named(std::string_view name);

/// From what a device reports.
const Profile& profile_for(std::string_view device_name, bool is_gpu, bool has_local_memory,
                           bool is_embedded);

}  // namespace dunnock::opencl
