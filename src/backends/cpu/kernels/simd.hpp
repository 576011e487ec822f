#pragma once

// Each source file in this folder is compiled once for each IsaTarget, with that target's flags
// and DUNNOCK_ISA naming it. Its code goes between DUNNOCK_BEGIN_KERNELS and DUNNOCK_END_KERNELS,
// which give it internal linkage, and it is reached only through its table of function pointers.
//
// Such code must not call inline functions or templates from outside, std's among them, unless
// they are always inlined: the linker keeps one copy of each, and might keep the AVX-512 one.

#include <hwy/highway.h>

#include "backends/cpu/isa.hpp"
#include "core/arithmetic.hpp"

#define DUNNOCK_BEGIN_KERNELS \
  HWY_BEFORE_NAMESPACE();     \
  namespace dunnock::cpu {    \
  namespace {

#define DUNNOCK_END_KERNELS \
  }                         \
  }                         \
  HWY_AFTER_NAMESPACE();

#define DUNNOCK_PASTE(first, second) first##second
#define DUNNOCK_TARGET_OF(name) (&dunnock::cpu::targets::DUNNOCK_PASTE(k, name))
/// The IsaTarget that is being compiled.
#define DUNNOCK_TARGET DUNNOCK_TARGET_OF(DUNNOCK_ISA)

/// Publishes `table`, a constexpr struct of function pointers. It follows DUNNOCK_END_KERNELS.
#define DUNNOCK_KERNELS(Table, table)                                     \
  template <>                                                             \
  const dunnock::cpu::Table&                                              \
  dunnock::cpu::compiled_kernels<dunnock::cpu::Table, DUNNOCK_TARGET>() { \
    return table;                                                         \
  }

/// Unrolls the next loop fully, so that the arrays that it indexes can live in registers.
#if defined(__clang__)
#define DUNNOCK_UNROLL _Pragma("unroll")
#else
#define DUNNOCK_UNROLL _Pragma("GCC unroll 32")
#endif

DUNNOCK_BEGIN_KERNELS

namespace hn = hwy::HWY_NAMESPACE;

using FloatTag = hn::ScalableTag<float>;
using IntTag = hn::ScalableTag<int32_t>;
using Floats = hn::Vec<FloatTag>;
using Ints = hn::Vec<IntTag>;
constexpr FloatTag kFloats;
constexpr IntTag kInts;
/// The 32-bit lanes in a vector.
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

#if HWY_TARGET == HWY_EMU128
/// Hides Highway's emulation, whose later releases give 0 for a division by zero.
[[maybe_unused]] HWY_INLINE Floats operator/(Floats left, Floats right) {
  for (int64_t lane = 0; lane < kLanes; ++lane) left.raw[lane] /= right.raw[lane];
  return left;
}
#endif

/// Loads the first `count` lanes, with zeros after them, and reads no further.
template <typename Tag>
HWY_INLINE hn::Vec<Tag> load_first(Tag tag, const hn::TFromD<Tag>* from, int64_t count) {
  constexpr size_t kSize = sizeof(hn::TFromD<Tag>);
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && kSize >= 4)) {
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  } else {
    hn::TFromD<Tag> lanes[hn::MaxLanes(tag)] = {};
    __builtin_memcpy(lanes, from, count * kSize);
    return hn::LoadU(tag, lanes);
  }
}

/// Copies fewer than 2 * Step bytes, without a call.
template <size_t Step>
HWY_INLINE void copy_few(char* to, const char* from, size_t bytes) {
  if (bytes >= Step) {
    __builtin_memcpy(to, from, Step);
    __builtin_memcpy(to + bytes - Step, from + bytes - Step, Step);
  } else if constexpr (Step > 1) {
    copy_few<Step / 2>(to, from, bytes);
  }
}

/// Stores the first `count` lanes, and touches nothing after them.
template <typename Tag>
HWY_INLINE void store_first(hn::Vec<Tag> vector, Tag tag, hn::TFromD<Tag>* to, int64_t count) {
  if constexpr (HWY_TARGET == HWY_AVX3) {
    hn::BlendedStore(vector, hn::FirstN(tag, count), tag, to);
  } else {
    // AVX2's masked store takes some 40 micro-operations on AMD's cores.
    hn::TFromD<Tag> lanes[hn::MaxLanes(tag)];
    hn::StoreU(vector, tag, lanes);
    copy_few<sizeof lanes>(reinterpret_cast<char*>(to), reinterpret_cast<const char*>(lanes),
                           count * sizeof lanes[0]);
  }
}

DUNNOCK_END_KERNELS
