#include "backends/cpu/kernels/attention.hpp"

#include "backends/cpu/kernels/attention_rows.hpp"
#include "backends/cpu/kernels/attention_tiles.hpp"

DUNNOCK_BEGIN_KERNELS

void rotate_head(const op::Rotary& op, const float* from, const float* cosines, const float* sines,
                 float* to, int64_t rotated) {
  // The partner has its sign already.
  const auto write = [&](int64_t index, auto access, Floats x, Floats partner) DUNNOCK_INLINE {
    access.store(hn::MulAdd(x, access.load(kFloats, cosines + index),
                            partner * access.load(kFloats, sines + index)),
                 kFloats, to + index);
  };
  if (op.interleaved) {
    for_vectors(rotated, [&](int64_t index, auto access) DUNNOCK_INLINE {
      const Floats x = access.load(kFloats, from + index);
      const Floats swapped = hn::Reverse2(kFloats, x);
      write(index, access, x, hn::OddEven(swapped, hn::Neg(swapped)));
    });
    return;
  }
  const int64_t half = rotated / 2;
  for_vectors(half, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats a = access.load(kFloats, from + index);
    const Floats b = access.load(kFloats, from + half + index);
    write(index, access, a, hn::Neg(b));
    write(half + index, access, b, a);
  });
}

constexpr AttentionKernels kAttention{attention::kTileQueries, attention::attend_by_tiles,
                                      attention::attend_by_rows, attention::merge, rotate_head};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(AttentionKernels, kAttention)
