#pragma once

#include <string_view>
#include <vector>

namespace dunnock::cpu {

/// The instruction sets that kernels are compiled for, from worst to best.
enum class Isa {
#if defined(__x86_64__)
  Portable,
  Sse4,
  Avx2,
  Avx512,
  Avx512Vnni,
#else
  Neon,
  NeonDot,
  NeonI8mm,
#endif
};

/// The name that DUNNOCK_ISA takes, such as "avx2".
std::string_view to_string(Isa isa);

/// Those that this processor has, from worst to best.
std::vector<Isa> supported_isas();

/// The best of those, up to the one that DUNNOCK_ISA names.
Isa default_isa();

/// Whether products can use half-precision arithmetic on this processor, under this cap.
bool has_half_arithmetic(Isa isa);

/// A family's table of kernels, as compiled for one instruction set. Each file under kernels/
/// defines one with DUNNOCK_KERNELS.
template <typename Table, Isa isa>
const Table& compiled_kernels();

/// The table of a family that has no use for integer dot products.
template <typename Table>
const Table& kernels([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa >= Isa::Avx512) return compiled_kernels<Table, Isa::Avx512>();
  if (isa == Isa::Avx2) return compiled_kernels<Table, Isa::Avx2>();
  if (isa == Isa::Sse4) return compiled_kernels<Table, Isa::Sse4>();
  return compiled_kernels<Table, Isa::Portable>();
#else
  return compiled_kernels<Table, Isa::Neon>();
#endif
}

/// The table of a family under kernels/dot/, which is compiled for every instruction set.
template <typename Table>
const Table& dot_kernels(Isa isa) {
#if defined(__x86_64__)
  if (isa == Isa::Avx512Vnni) return compiled_kernels<Table, Isa::Avx512Vnni>();
#else
  if (isa == Isa::NeonDot) return compiled_kernels<Table, Isa::NeonDot>();
  if (isa == Isa::NeonI8mm) return compiled_kernels<Table, Isa::NeonI8mm>();
#endif
  return kernels<Table>(isa);
}

}  // namespace dunnock::cpu
