#pragma once

// The extensions of the instruction set that a processor has, or that some code needs.

#include <cstdint>
#include <initializer_list>

namespace dunnock::platform {

enum class Feature : std::uint8_t {
  // x86-64
  Sse42,
  Avx2,  ///< With FMA, F16C and BMI2.
  AvxVnni,
  Avx512,  ///< F, BW, DQ and VL.
  Avx512Vnni,
  Avx512Vbmi,
  Avx512Bf16,
  Amx,  ///< Its int8 tiles, once Linux has let this process use them.
  // AArch64
  DotProduct,
  Fp16,  ///< Arithmetic in half precision. On x86-64 it is AVX-512 FP16.
  I8mm,
  Bf16,
  Sme,
  // These two add no instructions. They say that the fastest cores are in-order, and of which kind.
  CortexA53,
  CortexA55,
};

/// An instruction set: the architecture's baseline and a set of features. Of two sets, neither need
/// have the other.
class Isa {
 public:
  constexpr Isa() = default;
  constexpr Isa(std::initializer_list<Feature> features) {
    for (const Feature feature : features) bits_ |= 1U << static_cast<int>(feature);
  }

  [[nodiscard]] constexpr bool has(Isa needs) const { return (needs.bits_ & ~bits_) == 0; }
  [[nodiscard]] constexpr Isa with(Isa more) const { return of(bits_ | more.bits_); }
  [[nodiscard]] constexpr Isa without(Isa fewer) const { return of(bits_ & ~fewer.bits_); }
  [[nodiscard]] constexpr Isa within(Isa cap) const { return of(bits_ & cap.bits_); }

  constexpr bool operator==(const Isa& other) const = default;

 private:
  static constexpr Isa of(std::uint32_t bits) {
    Isa isa;
    isa.bits_ = bits;
    return isa;
  }

  std::uint32_t bits_ = 0;
};

/// All that this processor has.
Isa processor_features();

}  // namespace dunnock::platform
