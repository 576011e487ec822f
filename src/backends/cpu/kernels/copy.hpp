#pragma once

#include "core/arithmetic.hpp"

namespace dunnock::cpu {

/// One loop of a copy, with strides in bytes.
struct CopyLoop {
  int64_t size = 1;
  int64_t from_stride = 0;
  int64_t to_stride = 0;
};

/// Three nested loops that each move a unit: some bytes that are contiguous on both sides.
struct CopyBlock {
  CopyLoop planes{};
  CopyLoop rows{};
  CopyLoop columns{};
  int64_t unit = 1;
};

using CopyFunction = void (*)(const CopyBlock& block, const std::byte* from, std::byte* to);

/// Unit i of the target is unit indices[i] of the source.
using GatherFunction = void (*)(const std::byte* from, const int64_t* indices, int64_t count,
                                int64_t unit, std::byte* to);

struct CopyKernels {
  /// The fastest function for such a block. It is good for a part of the block too: fewer turns of
  /// a loop of more than kMostInterleaved, or fewer bytes of a unit of at least kLongUnit.
  CopyFunction (*choose)(const CopyBlock& block);
  GatherFunction (*choose_gather)(int64_t unit);
};

/// Highway's interleaved loads and stores take up to 4 vectors.
inline constexpr int64_t kMostInterleaved = 4;
/// From here on, a call of memcpy is worth its cost. This is empirical.
inline constexpr int64_t kLongUnit = 512;

}  // namespace dunnock::cpu
