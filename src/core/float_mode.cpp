#include "core/float_mode.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace dunnock {
namespace {

#if defined(__x86_64__)
// MXCSR: flush to zero, all exceptions masked, denormals are zero.
constexpr std::uint64_t kMode = 0x8000 | 0x1F80 | 0x40;
std::uint64_t get_mode() { return _mm_getcsr(); }
void set_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
// FPCR: flush to zero.
constexpr std::uint64_t kMode = 1U << 24;
std::uint64_t get_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "Dunnock builds for x86-64 and AArch64"
#endif

}  // namespace

FloatMode::FloatMode() : saved_(get_mode()) { set_mode(kMode); }

FloatMode::~FloatMode() { set_mode(saved_); }

}  // namespace dunnock
