#include "backends/cpu/kernels/quantized.hpp"

#include "backends/cpu/kernels/stored_lanes.hpp"

DUNNOCK_BEGIN_KERNELS

/// Calls function(elements), with the pointer typed.
template <typename Function>
HWY_INLINE void with_elements(DataType type, const void* from, const Function& function) {
  if (type == DataType::Int8) return function(static_cast<const int8_t*>(from));
  if (type == DataType::UInt8) return function(static_cast<const uint8_t*>(from));
  function(static_cast<const int16_t*>(from));
}

void quantize(const float* from, float scale, op::Rounding rounding, Stored output, void* to,
              int64_t count) {
  emit(output, to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Floats x = access.load(kFloats, from + index) / splat(scale);
    return round(hn::IfThenZeroElse(hn::IsNaN(x), x), rounding);
  });
}

void dequantize(Stored input, const void* from, float scale, float* to, int64_t count) {
  with_elements(input.type, from, [&](const auto* elements) DUNNOCK_INLINE {
    for_vectors(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
      const Ints difference = load_differences(access, elements + index, input.zero_point);
      access.store(to_floats(difference) * splat(scale), kFloats, to + index);
    });
  });
}

void rescale(Stored input, const void* from, float ratio, op::Rounding rounding, Stored output,
             void* to, int64_t count) {
  const auto convert = [&](const auto* elements) DUNNOCK_INLINE {
    emit(output, to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
      const Ints difference = load_differences(access, elements + index, input.zero_point);
      return round(to_floats(difference) * splat(ratio), rounding);
    });
  };
  if (input.type == DataType::Int32) return convert(static_cast<const int32_t*>(from));
  with_elements(input.type, from, convert);
}

void blend_quantized(const float* const* rows, const int32_t* weights, float scale, Stored output,
                     void* to, int64_t count) {
  const float* first = rows[0];
  const float* second = rows[1];
  const Ints first_weight = splat_int(weights[0]);
  const Ints second_weight = splat_int(weights[1]);
  emit(output, to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Ints sum = round(access.load(kFloats, first + index)) * first_weight +
                     round(access.load(kFloats, second + index)) * second_weight;
    return round(to_floats(sum) * splat(scale));
  });
}

template <typename T>
void add(const StoredBinary& rule, const void* left, const void* right, void* to, int64_t count) {
  const int shift = rule.add.shift;
  const Ints left_multiplier = splat_int(rule.add.left_multiplier);
  const Ints right_multiplier = splat_int(rule.add.right_multiplier);
  // Just under a half goes in with the zero points. One more then carries only a tie, and an odd
  // one is given that.
  const Ints bias =
      splat_int((1 << (shift - 1)) - 1 - rule.left.zero_point * rule.add.left_multiplier -
                rule.right.zero_point * rule.add.right_multiplier);
  const Ints odd = splat_int(1 << shift);
  emit(rule.output, to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Ints sum = load_ints(access, static_cast<const T*>(left) + index) * left_multiplier +
                     load_ints(access, static_cast<const T*>(right) + index) * right_multiplier +
                     bias;
    return hn::ShiftRightSame(sum - hn::VecFromMask(kInts, hn::TestBit(sum, odd)), shift);
  });
}

#if defined(DUNNOCK_X86)
void add_by_limbs(const LimbAdd& rule, const void* left, const void* right, void* to,
                  int64_t count) {
  const Bytes left_flip = hn::Set(kByteLanes, rule.left_flip);
  const Bytes right_flip = hn::Set(kByteLanes, rule.right_flip);
  const Bytes output_flip = hn::Set(kByteLanes, rule.output_flip);
  Shorts multipliers[3];
  Shorts bias[3];
  for_each_of<3>([&](int limb) DUNNOCK_INLINE {
    multipliers[limb] = hn::Set(kShortLanes, rule.multipliers[limb]);
    bias[limb] = hn::Set(kShortLanes, rule.bias[limb]);
  });
  const int shift = rule.shift;
  const auto sum = [&](Bytes pairs) DUNNOCK_INLINE {
    const auto part = [&](int limb) DUNNOCK_INLINE {
      return Shorts{DUNNOCK_X86(maddubs_epi16)(multipliers[limb].raw, pairs.raw)};
    };
    const Shorts middle = part(1) + bias[1] + hn::ShiftRight<kLimbBits>(part(0) + bias[0]);
    const Shorts high = part(2) + hn::ShiftRight<kLimbBits>(middle);
    return hn::ShiftRightSame(hn::SaturatedAdd(high, bias[2]), shift).raw;
  };
  for_vectors<kByteCount>(count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Bytes a = access.load(kByteLanes, static_cast<const uint8_t*>(left) + index) ^ left_flip;
    const Bytes b =
        access.load(kByteLanes, static_cast<const uint8_t*>(right) + index) ^ right_flip;
    const Bytes packed{DUNNOCK_X86(packs_epi16)(sum(hn::InterleaveLower(kByteLanes, a, b)),
                                                sum(hn::InterleaveUpper(kByteLanes, a, b)))};
    access.store(packed ^ output_flip, kByteLanes, static_cast<uint8_t*>(to) + index);
  });
}
#else
constexpr std::nullptr_t add_by_limbs = nullptr;
#endif

/// Its sums need 48 bits, so lanes are worked out one by one.
void add_int16(const StoredBinary& rule, const void* left, const void* right, void* to,
               int64_t count) {
  const ops::AddRule add = rule.add;
  const int64_t bias = -int64_t{rule.left.zero_point} * add.left_multiplier -
                       int64_t{rule.right.zero_point} * add.right_multiplier;
  const int64_t under_half = (int64_t{1} << (add.shift - 1)) - 1;
  constexpr int64_t kBlock = 256;  // 1 KiB of stack. Any size that spreads a call's cost would do.
  int32_t rounded[kBlock];
  for (int64_t first = 0; first < count; first += kBlock) {
    const int64_t length = HWY_MIN(kBlock, count - first);
    for (int64_t index = 0; index < length; ++index) {
      const int64_t sum =
          int64_t{static_cast<const int16_t*>(left)[first + index]} * add.left_multiplier +
          int64_t{static_cast<const int16_t*>(right)[first + index]} * add.right_multiplier + bias;
      const int64_t whole = (sum + under_half + (sum >> add.shift & 1)) >> add.shift;
      rounded[index] = static_cast<int32_t>(HWY_MAX(HWY_MIN(whole, 1 << 20), -(1 << 20)));
    }
    const int64_t size = rule.output.type == DataType::Int16 ? 2 : 1;
    rescale({DataType::Int32, 0}, rounded, 1, op::Rounding::TiesToEven, rule.output,
            static_cast<char*>(to) + first * size, length);
  }
}

/// The kinds that round one float32 product. Rounding keeps order, so it can follow the choice.
template <typename T, op::BinaryKind Kind>
void scaled(const StoredBinary& rule, const void* left, const void* right, void* to,
            int64_t count) {
  using enum op::BinaryKind;
  const int32_t left_zero = rule.left.zero_point;
  const int32_t right_zero = rule.right.zero_point;
  const Floats product_scale = splat(rule.product_scale);
  const Floats left_ratio = splat(rule.left_ratio);
  const Floats right_ratio = splat(rule.right_ratio);
  emit(rule.output, to, count, [&](int64_t index, auto access) DUNNOCK_INLINE {
    const Ints a = load_differences(access, static_cast<const T*>(left) + index, left_zero);
    const Ints b = load_differences(access, static_cast<const T*>(right) + index, right_zero);
    // A product of 16-bit differences may overflow, but as floats it is rounded once all the same.
    const Floats product =
        (sizeof(T) == 1 ? to_floats(a * b) : to_floats(a) * to_floats(b)) * product_scale;
    const Floats first = to_floats(a) * left_ratio;
    if constexpr (Kind == Multiply) return round(product);
    if constexpr (Kind == Minimum) return round(hn::Min(first, to_floats(b) * right_ratio));
    if constexpr (Kind == Maximum) return round(hn::Max(first, to_floats(b) * right_ratio));
    if constexpr (Kind == Prelu)
      return round(hn::IfThenElse(to_floats(a) < splat(0), product, first));
  });
}

template <typename T>
StoredBinaryFunction choose_quantized_for(op::BinaryKind kind, StoredBinaryFunction sum) {
  using enum op::BinaryKind;
  switch (kind) {
    case Add:
    case Subtract: return sum;
    case Multiply: return scaled<T, Multiply>;
    case Minimum: return scaled<T, Minimum>;
    case Maximum: return scaled<T, Maximum>;
    case Prelu: return scaled<T, Prelu>;
    default: return nullptr;
  }
}

StoredBinaryFunction choose_quantized(op::BinaryKind kind, DataType operands) {
  if (operands == DataType::Int8) return choose_quantized_for<int8_t>(kind, add<int8_t>);
  if (operands == DataType::UInt8) return choose_quantized_for<uint8_t>(kind, add<uint8_t>);
  return choose_quantized_for<int16_t>(kind, add_int16);
}

constexpr QuantizedKernels kQuantized{quantize,        dequantize,       rescale,
                                      blend_quantized, choose_quantized, add_by_limbs};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(QuantizedKernels, kQuantized)
