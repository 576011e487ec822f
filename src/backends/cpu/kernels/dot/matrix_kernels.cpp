// The list of matrix kernels. Selection, the differential tests and the microbenchmarks all read
// it, and docs/cpu-kernels.md says how to add a row.

#include "backends/cpu/kernels/dot/amx_tiles.hpp"
#include "backends/cpu/kernels/dot/float_math.hpp"
#include "backends/cpu/kernels/dot/half_math.hpp"
#include "backends/cpu/kernels/dot/half_tiles.hpp"
#include "backends/cpu/kernels/dot/in_order_math.hpp"
#include "backends/cpu/kernels/dot/integer_math.hpp"
#include "backends/cpu/kernels/dot/sme_tiles.hpp"
#include "backends/cpu/kernels/dot/smmla_tiles.hpp"
#include "backends/cpu/kernels/dot/smull_math.hpp"

namespace dunnock::cpu {
namespace {

// Each is the rows of the tallest tile, by its width in vectors. None has over 8, since each row
// takes a general register, and x86-64 has 15 for those and the loop's pointers and counts.

#if HWY_ARCH_X86_64
/// 16 registers hold the sums, the right's vectors and one word of the left:
///   6 x 2 + 2 + 1 = 15, and 4 x 3 + 3 + 1 = 16.
constexpr TileRows kFloats16{0, 8, 6, 4, 0};
/// Integers need one more, for a product on its way to its sum:
///   6 x 2 + 2 + 2 = 16, and 3 x 3 + 3 + 2 = 14, where a fourth row would make 17.
constexpr TileRows kIntegers16{0, 8, 6, 3, 0};
/// A sum of widened halves takes two registers, and so does the right's vector: 6 x 2 + 2 + 1 = 15.
constexpr TileRows kPairs16{0, 6, 0, 0, 0};
/// With 32 registers, 8 x 2 + 2 + 1 = 19.
constexpr TileRows kPairs32{0, 8, 0, 0, 0};
/// Emulated vectors take four times the code, so the portable kernels have few tiles.
constexpr TileRows kEmulated{0, 4, 4, 0, 0};
/// AVX-512 has 32 registers: 8 x 3 + 3 + 2 = 29, and 6 x 4 + 4 + 2 = 30.
constexpr TileRows kAny32{0, 8, 8, 8, 6};
/// Half precision has only two widths, to keep its code small.
constexpr TileRows kHalves32{0, 8, 8, 0, 0};
#else
/// 32 registers hold the sums, the right's vectors and four words for each row:
///   8 x 2 + 2 + 8 = 26, and 6 x 3 + 3 + 6 = 27, where 8 rows would make 35.
constexpr TileRows kAny32{0, 8, 8, 6, 0};
/// SME's panels have 4 vectors, for which 4 x 4 + 4 + 4 = 24.
constexpr TileRows kWide32{0, 8, 8, 6, 4};
/// With smull a sum takes two registers, and the words go two at a time, through 3 or 4 more:
///   2 x (4 x 2 + 2 + 1) + 4 = 26, and 2 x (3 x 3 + 3 + 1) + 3 = 29.
constexpr TileRows kPairs32{0, 8, 4, 3, 0};
#endif

using namespace targets;
using A = ActivationFormat;
using W = WeightFormat;

// A row is row<target, arithmetic, tile>(name, activations, weights, {group, step}, speed, extras).
//
// The speed is the multiply-adds that a 32-bit lane does in a cycle. Two pipes that each take one
// instruction a cycle give twice an instruction's products for a lane: 1 for fma, fmla and smlal,
// 2 for float16 and smull, 4 for vpdpbusd and sdot, and 8 for smmla. The 3 and the 4 for x86's
// shorts and pairs of bytes are estimates: those products mostly take a second and a third
// instruction. So is the 20 for AMX, whose 64 is seldom reached, as its tiles wait for the
// second-level cache. SME's are low, since several cores share one unit, and so that float16 is
// taken where it is allowed.
// clang-format off
constexpr MatrixKernel kRows[] = {
#if HWY_ARCH_X86_64
  row<&kPortable,   FloatMath,     kEmulated  >("portable_mul",    A::Float32, W::Float32, {1, 1}, 2),
  row<&kPortable,   Sse2ShortMath, kEmulated  >("portable_madd",   A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kSse4,       FloatMath,     kFloats16  >("sse4_mul",        A::Float32, W::Float32, {1, 1}, 2),
  row<&kSse4,       Sse2ShortMath, kIntegers16>("sse4_madd",       A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kAvx2,       FloatMath,     kFloats16  >("avx2_fma",        A::Float32, W::Float32, {1, 1}, 2),
  row<&kAvx2,       HalfWeightsMath, kPairs16 >("avx2_fma_halves", A::Float32, W::Float16, {2, 2}, 2),
  row<&kAvx2,       AvxShortMath,  kIntegers16>("avx2_madd",       A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kAvx2,       AvxByteMath,   kIntegers16>("avx2_maddubs",    A::UInt8,   W::Int8,    {4, 4}, 4),
  row<&kAvxVnni,    VnniShortMath, kFloats16  >("avx_dpwssd",      A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kAvxVnni,    VnniByteMath,  kFloats16  >("avx_dpbusd",      A::UInt8,   W::Int8,    {4, 4}, 8),
  row<&kAvx512,     FloatMath,     kAny32     >("avx512_fma",      A::Float32, W::Float32, {1, 1}, 2),
  row<&kAvx512,     HalfWeightsMath, kPairs32 >("avx512_fma_halves", A::Float32, W::Float16, {2, 2}, 2),
  row<&kAvx512,     AvxShortMath,  kAny32     >("avx512_madd",     A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kAvx512,     AvxByteMath,   kAny32     >("avx512_maddubs",  A::UInt8,   W::Int8,    {4, 4}, 4),
  row<&kAvx512Vnni, VnniShortMath, kAny32     >("avx512_dpwssd",   A::Int16,   W::Int16,   {2, 2}, 3),
  row<&kAvx512Vnni, VnniByteMath,  kAny32     >("avx512_dpbusd",   A::UInt8,   W::Int8,    {4, 4}, 8),
  row<&kAvx512Vnni, HalfMath,      kHalves32  >("avx512_fma_ph",   A::Float16, W::Float16, {2, 2}, 4,
                                                {Fp16}),
  row<&kAvx512Vnni, AmxByteMath,   kAny32     >("amx_dpbusd",      A::UInt8,   W::Int8,    {4, 4}, 20,
                                                {Amx}),
#else
  row<&kNeon,       FloatMath,     kAny32     >("neon_fmla",       A::Float32, W::Float32, {1, 1}, 2),
  row<&kNeon,       FloatA53Math,  kAny32     >("neon_fmla_a53",   A::Float32, W::Float32, {1, 1}, 2,
                                                {CortexA53}),
  row<&kNeon,       FloatA55Math,  kAny32     >("neon_fmla_a55",   A::Float32, W::Float32, {1, 1}, 2,
                                                {CortexA55}),
  row<&kNeon,       SmlalMath,     kAny32     >("neon_smlal",      A::Int16,   W::Int16,   {1, 2}, 2),
  row<&kNeon,       SmullMath,     kPairs32   >("neon_smull",      A::Int8,    W::Int8,    {4, 4}, 4),
  row<&kNeonDot,    FmlaHalfMath,  kAny32     >("neon_fmla_half",  A::Float16, W::Float16, {1, 1}, 4,
                                                {Fp16}),
  row<&kNeonDot,    SdotMath,      kAny32     >("neon_sdot",       A::Int8,    W::Int8,    {4, 4}, 8),
  row<&kNeonDot,    SdotA55Math,   kAny32     >("neon_sdot_a55",   A::Int8,    W::Int8,    {4, 4}, 8,
                                                {CortexA55}),
  row<&kNeonI8mm,   SmmlaMath,     kAny32     >("neon_smmla",      A::Int8,    W::Int8,    {8, 8}, 16),
  row<&kNeon,       FmopaMath,     kWide32    >("sme_fmopa",       A::Float32, W::Float32, {1, 1}, 3,
                                                kSme.needs),
  row<&kNeonDot,    SmopaMath,     kWide32    >("sme_smopa",       A::Int8,    W::Int8,    {4, 4}, 20,
                                                kSme.needs),
#endif
};
// clang-format on

constexpr MatrixKernelList kList{kRows};

}  // namespace
}  // namespace dunnock::cpu

DUNNOCK_KERNELS(MatrixKernelList, kList)
