#pragma once

// The instruction sets that kernels are compiled for, and the choice among them.

#include <array>
#include <string_view>
#include <vector>

#include "platform/processor_features.hpp"

namespace dunnock::cpu {

using platform::Feature;
using platform::Isa;

/// Which families of kernels are compiled for a target. It leaves the rest to one that it includes.
enum class TargetCode {
  All,
  Products,  ///< Those in kernels/dot/.
  None,      ///< It only names the extras of some matrix kernels.
};

/// One compilation of the kernels. kernels/CMakeLists.txt has its flags, under the same name.
struct IsaTarget {
  /// What DUNNOCK_ISA calls it.
  std::string_view name;
  Isa needs{};
  /// Features that it can do without, though some of its kernels need them.
  Isa extras{};
  TargetCode code = TargetCode::All;
};

/// Where a processor has several targets, the later is preferred. It needn't include the earlier.
namespace targets {

using enum Feature;

#if defined(__x86_64__)
inline constexpr IsaTarget kPortable{"portable"};
inline constexpr IsaTarget kSse4{"sse4", {Sse42}};
inline constexpr IsaTarget kAvx2{"avx2", {Sse42, Avx2}};
inline constexpr IsaTarget kAvxVnni{"avxvnni", {Sse42, Avx2, AvxVnni}, {}, TargetCode::Products};
inline constexpr IsaTarget kAvx512{"avx512", {Sse42, Avx2, Avx512}};
inline constexpr IsaTarget kAvx512Vnni{
    "avx512vnni", {Sse42, Avx2, Avx512, Avx512Vnni}, {Avx512Vbmi}, TargetCode::Products};
inline constexpr IsaTarget kAmx{"amx", kAvx512Vnni.needs.with({Amx}),
                                kAvx512Vnni.extras.with({Fp16}), TargetCode::None};
inline constexpr std::array kAll{&kPortable, &kSse4,       &kAvx2, &kAvxVnni,
                                 &kAvx512,   &kAvx512Vnni, &kAmx};
#else
inline constexpr IsaTarget kNeon{"neon", {}, {CortexA53, CortexA55}};
inline constexpr IsaTarget kNeonDot{
    "neondot", {DotProduct}, {Fp16, CortexA55}, TargetCode::Products};
inline constexpr IsaTarget kNeonI8mm{"neoni8mm", {DotProduct, I8mm}, {Fp16}, TargetCode::Products};
inline constexpr IsaTarget kSme{"sme", {DotProduct, I8mm, Sme}, {Fp16}, TargetCode::None};
inline constexpr std::array kAll{&kNeon, &kNeonDot, &kNeonI8mm, &kSme};
#endif

}  // namespace targets

/// The name of the preferred target that it has, such as "avx2".
std::string_view to_string(Isa isa);

/// Each target that this processor has, with the extras that it has. The preferred one is last.
std::vector<Isa> supported_isas();

/// The preferred one of those, within the features of the target that DUNNOCK_ISA names.
Isa default_isa();

/// Whether it has a matrix kernel that works in half precision.
bool has_half_arithmetic(Isa isa);

/// A family's table of kernels, as compiled for one target. Each source file under kernels/ defines
/// one with DUNNOCK_KERNELS.
template <typename Table, const IsaTarget* Target>
const Table& compiled_kernels();

/// A family's table for the preferred target that `isa` has. The matrix kernels are chosen one by
/// one instead, in matrix_choice.hpp.
template <typename Table, std::size_t Index = targets::kAll.size() - 1>
const Table& kernels([[maybe_unused]] Isa isa) {
  constexpr const IsaTarget* kTarget = targets::kAll[Index];
  constexpr bool kIsProduct = requires { Table::kHasDotProducts; };
  if constexpr (Index == 0) {
    return compiled_kernels<Table, kTarget>();
  } else if constexpr (kTarget->code > (kIsProduct ? TargetCode::Products : TargetCode::All)) {
    return kernels<Table, Index - 1>(isa);
  } else {
    return isa.has(kTarget->needs) ? compiled_kernels<Table, kTarget>()
                                   : kernels<Table, Index - 1>(isa);
  }
}

}  // namespace dunnock::cpu
