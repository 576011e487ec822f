#include "platform/processor_features.hpp"

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>

#include "platform/cores.hpp"
#include "platform/streaming_mode.hpp"
#endif

namespace dunnock::platform {
namespace {

#if defined(__aarch64__)
/// From the main ID register, whose reading Linux emulates. That gives this thread's present core,
/// so it counts only if the thread has no faster one to move to, as on a big.LITTLE processor.
Isa in_order_core() {
  std::uint64_t id = 0;
  asm volatile("mrs %0, midr_el1" : "=r"(id));
  Isa core;
  switch (id & 0xFF00FFF0) {  // The implementer and the part.
    case 0x4100D030:
    case 0x51008010:  // Kryo 2xx Silver
      core = {Feature::CortexA53};
      break;
    case 0x4100D050:
    case 0x51008030:  // Kryo 3xx Silver
    case 0x51008050:  // Kryo 4xx Silver
      core = {Feature::CortexA55};
      break;
    default: return {};
  }
  const std::vector<int> cores = allowed_cores();
  return fast_cores(cores, "/") == cores ? core : Isa{};
}

/// qemu 7.2, which is Debian 12's, has SME by default, but its smopa leaves out three sums in four.
bool sme_multiplies_bytes() {
  std::uint32_t sum = 4;
  asm volatile(
      R"(
      .arch_extension sve  // Or Clang 14 refuses the steps that SME shares with it.
      .arch_extension sme
      mrs x9, s3_3_c13_c0_5  // TPIDR2_EL0 is set if a caller has left data in the tiles.
      cbnz x9, 1f
      mrs x9, fpsr
      smstart
      ptrue p0.b
      dup z0.b, #1
      smopa za0.s, p0/m, p0/m, z0.b, z0.b
      mov w12, #1
      mova z0.s, p0/m, za0h.s[w12, 0]
      lastb %w0, p0, z0.s
      smstop
      msr fpsr, x9
    1:
      )"
      : "+r"(sum)
      :
      : "x9", "x12", DUNNOCK_VECTOR_REGISTERS);
  return sum == 4;
}
#endif

Isa detect_features() {
  Isa found;
  const auto add_if = [&](bool present, Feature feature) {
    if (present) found = found.with({feature});
  };
#if defined(__x86_64__)
  add_if(__builtin_cpu_supports("sse4.2"), Feature::Sse42);
  add_if(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
             __builtin_cpu_supports("bmi2"),
         Feature::Avx2);
  add_if(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
             __builtin_cpu_supports("avx512vl"),
         Feature::Avx512);
  add_if(__builtin_cpu_supports("avx512vnni"), Feature::Avx512Vnni);
  add_if(__builtin_cpu_supports("avx512vbmi"), Feature::Avx512Vbmi);
  add_if(__builtin_cpu_supports("avx512bf16"), Feature::Avx512Bf16);
  // Clang 14's builtin doesn't know these three, which are in CPUID's leaf 7.
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  constexpr int kTileData = 18;  // The part of a thread's state that Linux must be asked to save.
  add_if(__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (edx >> 25 & 1) != 0 &&
             syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, kTileData) == 0,
         Feature::Amx);
  add_if((edx >> 23 & 1) != 0, Feature::Fp16);
  add_if(__get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) != 0 && (eax & bit_AVXVNNI) != 0,
         Feature::AvxVnni);
#else
  constexpr unsigned long kSme = 1UL << 23;  // HWCAP2_SME, which glibc 2.36 lacks.
  const unsigned long first = getauxval(AT_HWCAP);
  const unsigned long second = getauxval(AT_HWCAP2);
  add_if((first & HWCAP_ASIMDDP) != 0, Feature::DotProduct);
  add_if((first & HWCAP_ASIMDHP) != 0, Feature::Fp16);
  add_if((second & HWCAP2_I8MM) != 0, Feature::I8mm);
  add_if((second & HWCAP2_BF16) != 0, Feature::Bf16);
  add_if((second & kSme) != 0 && sme_multiplies_bytes(), Feature::Sme);
  if ((first & HWCAP_CPUID) != 0) found = found.with(in_order_core());
#endif
  return found;
}

}  // namespace

Isa processor_features() {
  // CPUID traps in a virtual machine, so it is asked only once.
  static const Isa features = detect_features();
  return features;
}

}  // namespace dunnock::platform
