#include "platform/processor_features.hpp"

#if defined(__x86_64__)
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#else
#include <sys/auxv.h>
#endif

namespace dunnock::platform {
namespace {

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
  add_if((second & kSme) != 0, Feature::Sme);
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
