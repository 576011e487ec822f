#include "backends/cpu/isa.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "core/errors.hpp"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace dunnock::cpu {
namespace {

#if defined(__x86_64__)
constexpr std::array<std::string_view, 5> kNames{"portable", "sse4", "avx2", "avx512",
                                                 "avx512vnni"};

Isa best_isa() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return __builtin_cpu_supports("sse4.2") ? Isa::Sse4 : Isa::Portable;
  }
  if (!__builtin_cpu_supports("avx512bw") || !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512vl")) {
    return Isa::Avx2;
  }
  return __builtin_cpu_supports("avx512vnni") ? Isa::Avx512Vnni : Isa::Avx512;
}
#else
constexpr std::array<std::string_view, 3> kNames{"neon", "neondot", "neoni8mm"};

Isa best_isa() {
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) == 0) return Isa::Neon;
  return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0 ? Isa::NeonI8mm : Isa::NeonDot;
}
#endif

}  // namespace

std::string_view to_string(Isa isa) { return kNames[static_cast<size_t>(isa)]; }

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
  for (int isa = 0; isa <= static_cast<int>(best_isa()); ++isa) {
    isas.push_back(static_cast<Isa>(isa));
  }
  return isas;
}

bool has_half_arithmetic([[maybe_unused]] Isa isa) {
#if defined(__aarch64__)
  return isa >= Isa::NeonDot && (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
#else
  return false;
#endif
}

Isa default_isa() {
  const char* cap = std::getenv("DUNNOCK_ISA");
  if (cap == nullptr || *cap == '\0') return best_isa();
  const auto* found = std::ranges::find(kNames, std::string_view(cap));
  if (found == kNames.end()) {
    std::string names;
    for (const std::string_view name : kNames) names += text(" {}", name);
    fail(ErrorKind::InvalidArgument, "DUNNOCK_ISA is \"{}\", but must be one of:{}", cap, names);
  }
  return std::min(best_isa(), static_cast<Isa>(found - kNames.begin()));
}

}  // namespace dunnock::cpu
