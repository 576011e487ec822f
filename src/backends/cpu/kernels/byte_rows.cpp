#include "backends/cpu/kernels/byte_rows.hpp"

#include "backends/cpu/kernels/stored_lanes.hpp"

DUNNOCK_BEGIN_KERNELS

/// Reads rows of one length as unsigned bytes.
class UnsignedRows {
 public:
  HWY_INLINE UnsignedRows(Stored input, int64_t length)
      : zero_point(input.zero_point - range(input.type).low),
        length_(length),
        flip_(hn::Set(kByteLanes, range(input.type).low)),
        kept_(hn::VecFromMask(kByteLanes,
                              length < kByteCount
                                  ? hn::FirstN(kByteLanes, length)
                                  : hn::Not(hn::FirstN(kByteLanes, -length & (kByteCount - 1))))) {}

  /// Calls step(bytes) for vectors that hold each of a row's bytes once, and otherwise zeros.
  template <typename Step>
  HWY_INLINE void read(const uint8_t* row, const Step& step) const {
    DUNNOCK_AS_WRITTEN
    for (int64_t index = 0; index + kByteCount < length_; index += kByteCount) {
      step(hn::LoadU(kByteLanes, row + index) ^ flip_);
    }
    const Bytes tail = length_ < kByteCount ? load_first(kByteLanes, row, length_)
                                            : hn::LoadU(kByteLanes, row + length_ - kByteCount);
    step((tail ^ flip_) & kept_);
  }

  const int64_t zero_point;

 private:
  int64_t length_;
  Bytes flip_;
  Bytes kept_;
};

/// Each sum of eight bytes is in the lower of two lanes.
HWY_INLINE Ints byte_sums(Bytes bytes) { return hn::BitCast(kInts, hn::SumsOf8(bytes)); }

HWY_INLINE int32_t total_of(Ints sums) { return hn::GetLane(hn::SumOfLanes(kInts, sums)); }

void sum_byte_rows(Stored input, const uint8_t* from, int64_t stride, int64_t rows, int64_t length,
                   int32_t* to) {
  const UnsignedRows reader(input, length);
  DUNNOCK_AS_WRITTEN
  for (int64_t row = 0; row < rows; ++row) {
    Ints sums = hn::Zero(kInts);
    reader.read(from + row * stride,
                [&](Bytes bytes) DUNNOCK_INLINE { sums = sums + byte_sums(bytes); });
    to[row] = static_cast<int32_t>(total_of(sums) - length * reader.zero_point);
  }
}

void normalize_byte_rows(const ops::ByteNormalization& rule, Stored input, const uint8_t* from,
                         const float* scale, const float* bias, Stored output, uint8_t* to,
                         int64_t rows) {
  // The long wait for one row's factor is spent on its neighbours.
  constexpr int64_t kTogether = 16;
  const int64_t length = rule.length;
  const UnsignedRows reader(input, length);
  const int64_t zero = reader.zero_point;
  const Floats count = splat(static_cast<float>(length));
  const Floats inverse_scale = splat(rule.inverse_scale);
  const uint8_t flip = range(input.type).low;
  for (; rows > 0; rows -= kTogether, from += kTogether * length, to += kTogether * length) {
    const int64_t together = HWY_MIN(rows, kTogether);
    int64_t sums[kTogether];
    int64_t squares[kTogether];
    float factors[kTogether];
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < together; ++row) {
      Ints totals = hn::Zero(kInts);
      Ints first = totals;
      Ints second = totals;
      reader.read(from + row * length, [&](Bytes bytes) DUNNOCK_INLINE {
        const Shorts even = hn::BitCast(kShortLanes, bytes) & hn::Set(kShortLanes, 255);
        const Shorts odd =
            hn::ShiftRight<8>(hn::BitCast(kShortLanes, bytes)) & hn::Set(kShortLanes, 255);
        totals = totals + byte_sums(bytes);
        first = hn::ReorderWidenMulAccumulate(kInts, even, even, first, second);
        first = hn::ReorderWidenMulAccumulate(kInts, odd, odd, first, second);
      });
      const int64_t total = total_of(totals);
      sums[row] = rule.subtract_mean ? total - length * zero : 0;
      squares[row] = total_of(first + second) - zero * (2 * total - length * zero);
    }
    rule.find_factors(sums, squares, together, factors);
    DUNNOCK_AS_WRITTEN
    for (int64_t row = 0; row < together; ++row) {
      const uint8_t* x = from + row * length;
      const Floats centre = splat(static_cast<float>(sums[row] + length * zero));
      const Floats factor = splat(factors[row]);
      emit(output, to + row * length, length, [&](int64_t index, auto access) DUNNOCK_INLINE {
        // Whole numbers under 2^24, so this is exact whether or not it is fused.
        const Floats deviation =
            hn::MulSub(to_floats(load_ints(access, x + index) ^ splat_int(flip)), count, centre);
        const Floats real = deviation * factor * access.load(kFloats, scale + index) +
                            access.load(kFloats, bias + index);
        return round(hn::IfThenZeroElse(hn::IsNaN(real), real * inverse_scale));
      });
    }
  }
}

constexpr ByteRowKernels kByteRows{normalize_byte_rows, sum_byte_rows};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(ByteRowKernels, kByteRows)
