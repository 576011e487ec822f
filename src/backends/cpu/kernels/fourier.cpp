#include "backends/cpu/kernels/fourier.hpp"

#include "backends/cpu/kernels/lanes.hpp"

DUNNOCK_BEGIN_KERNELS

using DoubleTag = hn::ScalableTag<double>;
constexpr int64_t kDoubleLanes = hn::MaxLanes(DoubleTag());

template <typename Tag>
struct ComplexLanes {
  hn::Vec<Tag> real;
  hn::Vec<Tag> imaginary;

  // GCC gives an implicit constructor none of the target's features.
  HWY_INLINE ComplexLanes() {}  // NOLINT(modernize-use-equals-default)
  HWY_INLINE ComplexLanes(hn::Vec<Tag> x, hn::Vec<Tag> y) : real(x), imaginary(y) {}

  static HWY_INLINE ComplexLanes load(ComplexPlanes from, int64_t index) {
    return {hn::LoadU(Tag(), from.real + index), hn::LoadU(Tag(), from.imaginary + index)};
  }
  static HWY_INLINE ComplexLanes repeat(ComplexPlanes from, int64_t index) {
    return {hn::Set(Tag(), from.real[index]), hn::Set(Tag(), from.imaginary[index])};
  }
  HWY_INLINE void store(ComplexPlanes to, int64_t index) const {
    hn::StoreU(real, Tag(), to.real + index);
    hn::StoreU(imaginary, Tag(), to.imaginary + index);
  }

  HWY_INLINE ComplexLanes operator+(const ComplexLanes& other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  HWY_INLINE ComplexLanes operator-(const ComplexLanes& other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  HWY_INLINE ComplexLanes operator*(const ComplexLanes& other) const {
    return {hn::NegMulAdd(imaginary, other.imaginary, real * other.real),
            hn::MulAdd(imaginary, other.real, real * other.imaginary)};
  }
  /// This plus, and minus, i times the other.
  [[nodiscard]] HWY_INLINE ComplexLanes plus_i(const ComplexLanes& other) const {
    return {real - other.imaginary, imaginary + other.real};
  }
  [[nodiscard]] HWY_INLINE ComplexLanes minus_i(const ComplexLanes& other) const {
    return {real + other.imaginary, imaginary - other.real};
  }
  HWY_INLINE void add_scaled(const ComplexLanes& other, hn::Vec<Tag> factor) {
    real = hn::MulAdd(other.real, factor, real);
    imaginary = hn::MulAdd(other.imaginary, factor, imaginary);
  }
};

/// Calls step(index, tag) for whole vectors of doubles, and then for single ones.
template <typename Function>
HWY_INLINE void for_doubles(int64_t count, const Function& step) {
  int64_t index = 0;
  DUNNOCK_AS_WRITTEN
  for (; index + kDoubleLanes <= count; index += kDoubleLanes) step(index, DoubleTag());
  DUNNOCK_AS_WRITTEN
  for (; index < count; ++index) step(index, hn::CappedTag<double, 1>());
}

/// The transform of an odd number of points, from get(j) to put(k, value). Points j and radix - j
/// meet the same cosines and opposite sines. The radix's roots are `step` apart.
template <typename Tag, int64_t MostPairs, typename Get, typename Put>
HWY_INLINE void odd_butterfly(int64_t radix, ComplexPlanes roots, int64_t step, const Get& get,
                              const Put& put) {
  using Complex = ComplexLanes<Tag>;
  const int64_t pairs = radix / 2;
  Complex sums[MostPairs];
  Complex differences[MostPairs];
  const Complex first = get(0);
  Complex total = first;
  for (int64_t j = 0; j < pairs; ++j) {
    const Complex early = get(j + 1);
    const Complex late = get(radix - 1 - j);
    sums[j] = early + late;
    differences[j] = early - late;
    total = total + sums[j];
  }
  put(0, total);
  for (int64_t k = 1; k <= pairs; ++k) {
    Complex even = first;
    Complex odd(hn::Zero(Tag()), hn::Zero(Tag()));
    for (int64_t j = 0, power = k; j < pairs; ++j) {
      const Complex root = Complex::repeat(roots, power * step);
      even.add_scaled(sums[j], root.real);
      odd.add_scaled(differences[j], root.imaginary);
      power += power + k < radix ? k : k - radix;
    }
    put(k, even.plus_i(odd));
    put(radix - k, even.minus_i(odd));
  }
}

/// A Radix of 0 stands for any odd one.
template <int64_t Radix>
HWY_NOINLINE void fourier_pass_of(const FourierPass& given) {
  const FourierPass pass = given;  // A copy, which the stores can't change.
  const int64_t radix = Radix == 0 ? pass.radix : Radix;
  const int64_t width = pass.done * pass.batch;
  for (int64_t point = 0; point < pass.rest; ++point) {
    for_doubles(width, [&](int64_t index, auto tag) DUNNOCK_INLINE {
      using Complex = ComplexLanes<decltype(tag)>;
      const auto get = [&](int64_t j) DUNNOCK_INLINE {
        return Complex::load(pass.from, (point + j * pass.rest) * width + index);
      };
      const auto put = [&](int64_t k, const Complex& value) DUNNOCK_INLINE {
        (k == 0 ? value : value * Complex::repeat(pass.roots, point * k * pass.done))
            .store(pass.to, (point * radix + k) * width + index);
      };
      if constexpr (Radix == 2 || Radix == 4) {
        const Complex sum = get(0) + get(Radix / 2);
        const Complex difference = get(0) - get(Radix / 2);
        if constexpr (Radix == 2) {
          put(0, sum);
          put(1, difference);
        } else {
          const Complex odd_sum = get(1) + get(3);
          const Complex odd_difference = get(1) - get(3);
          put(0, sum + odd_sum);
          put(1, difference.minus_i(odd_difference));
          put(2, sum - odd_sum);
          put(3, difference.plus_i(odd_difference));
        }
      } else {
        odd_butterfly<decltype(tag), (Radix == 0 ? kLargestRadix : Radix) / 2>(
            radix, pass.roots, pass.done * pass.rest, get, put);
      }
    });
  }
}

void fourier_pass(const FourierPass& pass) {
  switch (pass.radix) {
    case 2: return fourier_pass_of<2>(pass);
    case 3: return fourier_pass_of<3>(pass);
    case 4: return fourier_pass_of<4>(pass);
    case 5: return fourier_pass_of<5>(pass);
    default: return fourier_pass_of<0>(pass);
  }
}

void multiply_positions(ComplexPlanes lines, ComplexPlanes factors, int64_t length, int64_t batch) {
  for (int64_t k = 0; k < length; ++k) {
    for_doubles(batch, [&](int64_t line, auto tag) DUNNOCK_INLINE {
      using Complex = ComplexLanes<decltype(tag)>;
      (Complex::load(lines, k * batch + line) * Complex::repeat(factors, k))
          .store(lines, k * batch + line);
    });
  }
}

void untangle_pairs(ComplexPlanes from, ComplexPlanes roots, ComplexPlanes to, int64_t half,
                    int64_t batch) {
  for (int64_t k = 0; 2 * k <= half; ++k) {
    for_doubles(batch, [&](int64_t line, auto tag) DUNNOCK_INLINE {
      using Complex = ComplexLanes<decltype(tag)>;
      const auto conjugate = [](const Complex& z)
                                 DUNNOCK_INLINE { return Complex(z.real, hn::Neg(z.imaginary)); };
      const Complex own = Complex::load(from, k * batch + line);
      const Complex mirror = conjugate(Complex::load(from, (k == 0 ? 0 : half - k) * batch + line));
      const Complex even = own + mirror;
      const Complex odd = (own - mirror) * Complex::repeat(roots, k);
      even.minus_i(odd).store(to, k * batch + line);
      conjugate(even.plus_i(odd)).store(to, (half - k) * batch + line);
    });
  }
}

constexpr FourierKernels kFourier{kDoubleLanes, fourier_pass, multiply_positions, untangle_pairs};

DUNNOCK_END_KERNELS

DUNNOCK_KERNELS(FourierKernels, kFourier)
