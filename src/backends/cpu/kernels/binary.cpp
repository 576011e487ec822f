#include "backends/cpu/kernels/binary.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

template <op::BinaryKind Kind>
HWY_INLINE Floats evaluate(Floats left, Floats right) {
  using enum op::BinaryKind;
  if constexpr (Kind == Add) return left + right;
  if constexpr (Kind == Subtract) return left - right;
  if constexpr (Kind == Multiply) return left * right;
  if constexpr (Kind == Divide) return left / right;
  if constexpr (Kind == Minimum || Kind == Maximum) return extreme<Kind == Maximum>(left, right);
  if constexpr (Kind == SquaredDifference) return (left - right) * (left - right);
  if constexpr (Kind == Prelu) return hn::IfThenElse(left < splat(0), left * right, left);
}

template <op::BinaryKind Kind>
void combine(const float* left, const float* right, float* to, int64_t count) {
  // A loop's own steps would outnumber those of one NEON vector, and pairs are loaded at once.
  for (; kIsNeon && count >= 4 * kLanes;
       count -= 4 * kLanes, left += 4 * kLanes, right += 4 * kLanes, to += 4 * kLanes) {
    Floats results[4];
    for_each_of<4>([&](int i) DUNNOCK_INLINE {
      results[i] = evaluate<Kind>(hn::LoadU(kFloats, left + i * kLanes),
                                  hn::LoadU(kFloats, right + i * kLanes));
    });
    for_each_of<4>([&](int i) DUNNOCK_INLINE { hn::StoreU(results[i], kFloats, to + i * kLanes); });
  }
  for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats result =
        evaluate<Kind>(access.load(kFloats, left + index), access.load(kFloats, right + index));
    access.store(result, kFloats, to + index);
  });
}

BinaryFunction choose(op::BinaryKind kind) {
  using enum op::BinaryKind;
  switch (kind) {
    case Add: return combine<Add>;
    case Subtract: return combine<Subtract>;
    case Multiply: return combine<Multiply>;
    case Divide: return combine<Divide>;
    case Minimum: return combine<Minimum>;
    case Maximum: return combine<Maximum>;
    case SquaredDifference: return combine<SquaredDifference>;
    case Prelu: return combine<Prelu>;
    default: return nullptr;
  }
}

constexpr BinaryKernels kBinary{choose};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(BinaryKernels, kBinary)
