#include "backends/cpu/kernels/fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>
#include <utility>

#include "backends/cpu/families.hpp"
#include "backends/cpu/parallel.hpp"
#include "core/elements.hpp"
#include "ops/fourier.hpp"

namespace dunnock::cpu {
namespace {

/// Complex numbers that are worked out once.
class ComplexTable {
 public:
  ComplexTable() = default;
  /// Entry k is exp(-2 pi i power(k) / period).
  template <typename Power>
  ComplexTable(int64_t count, int64_t period, const Power& power) : ComplexTable(count) {
    for (int64_t k = 0; k < count; ++k) {
      const double angle =
          -2 * std::numbers::pi * static_cast<double>(power(k)) / static_cast<double>(period);
      planes_.real[k] = std::cos(angle);
      planes_.imaginary[k] = std::sin(angle);
    }
  }
  explicit ComplexTable(int64_t count)
      : memory_(checked_multiply(count, 2 * sizeof(double))),
        planes_{memory_.as<double>(), memory_.as<double>() + count} {
    std::fill_n(planes_.real, 2 * count, 0.0);
  }

  [[nodiscard]] ComplexPlanes planes() const { return planes_; }

 private:
  Buffer memory_;
  ComplexPlanes planes_;
};

/// The passes' radices, or none if the length has too large a prime factor.
std::optional<std::vector<int64_t>> radices_of(int64_t length) {
  std::vector<int64_t> radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

/// The forward transform of complex lines of one length. If passes can't take that, it is
/// Bluestein's convolution with a chirp, by transforms of a length that they can.
class ComplexTransform {
 public:
  ComplexTransform(int64_t length, const FourierKernels& kernels)
      : kernels_(kernels), length_(length), points_(length) {
    std::optional<std::vector<int64_t>> radices = radices_of(length);
    if (!radices) {
      points_ = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length));
      const int64_t eighth = points_ / 8;
      points_ = eighth * (2 * length <= 5 * eighth ? 5 : 2 * length <= 6 * eighth ? 6 : 8);
      radices = radices_of(points_);
    }
    radices_ = radices.value_or(radices_);
    roots_ = ComplexTable(points_, points_, std::identity());
    if (points_ != length) make_chirp();
  }

  /// How many positions each pair of planes must have.
  [[nodiscard]] int64_t points() const { return points_; }

  /// It may exchange `lines` and `spare`.
  void run(ComplexPlanes& lines, ComplexPlanes& spare, int64_t batch) const {
    if (points_ == length_) return run_passes(lines, spare, batch);
    kernels_.multiply(lines, chirp_.planes(), length_, batch);
    for (double* plane : {lines.real, lines.imaginary}) {
      std::fill(plane + length_ * batch, plane + points_ * batch, 0.0);
    }
    run_passes(lines, spare, batch);
    kernels_.multiply(lines, filter_.planes(), points_, batch);
    // With the parts exchanged before and after, a transform is its own inverse.
    std::swap(lines.real, lines.imaginary);
    run_passes(lines, spare, batch);
    std::swap(lines.real, lines.imaginary);
    kernels_.multiply(lines, chirp_.planes(), length_, batch);
  }

 private:
  void run_passes(ComplexPlanes& lines, ComplexPlanes& spare, int64_t batch) const {
    int64_t done = 1;
    for (const int64_t radix : radices_) {
      kernels_.pass({radix, done, points_ / (done * radix), batch, roots_.planes(), lines, spare});
      std::swap(lines, spare);
      done *= radix;
    }
  }

  void make_chirp() {
    int64_t square = 0;  // Of each k in turn, modulo the period.
    chirp_ = ComplexTable(length_, 2 * length_, [&](int64_t k) {
      return std::exchange(square, (square + 2 * k + 1) % (2 * length_));
    });
    filter_ = ComplexTable(points_);
    ComplexTable other(points_);
    ComplexPlanes filter = filter_.planes();
    ComplexPlanes spare = other.planes();
    for (int64_t k = 0; k < length_; ++k) {
      for (const int64_t place : {k, (points_ - k) % points_}) {
        filter.real[place] = chirp_.planes().real[k] / static_cast<double>(points_);
        filter.imaginary[place] = -chirp_.planes().imaginary[k] / static_cast<double>(points_);
      }
    }
    run_passes(filter, spare, 1);
    if (filter.real != filter_.planes().real) filter_ = std::move(other);
  }

  const FourierKernels& kernels_;
  int64_t length_;
  int64_t points_;
  std::vector<int64_t> radices_;
  ComplexTable roots_;
  ComplexTable chirp_;
  ComplexTable filter_;
};

/// Transforms a node's lines, a batch at a time. The inverse is the conjugate of the conjugate's
/// transform, and an even number of real samples go as half as many complex ones.
class FourierLines {
 public:
  FourierLines(const Job& job, const op::Fourier& op, int64_t length)
      : kernels_(kernels<FourierKernels>(job.isa)),
        from_(view_around(job.input().shape, op.axis)),
        to_(view_around(job.output().shape, op.axis)),
        parts_(job.input().shape[-1]),
        length_(length),
        paired_(parts_ == 1 && length % 2 == 0),
        positions_(paired_ ? length / 2 : length),
        sign_(op.inverse ? -1 : 1),
        scale_((paired_ ? 0.5 : 1) / static_cast<double>(op.inverse ? length : 1)),
        transform_(positions_, kernels_) {
    if (paired_) roots_ = ComplexTable(length / 4 + 1, length, std::identity());
    // Four planes of 1,024 doubles fill L1. A vector of lines is worth spilling from there, but
    // not from a few megabytes, where the later passes of one line fill the vectors well enough.
    const int64_t points = transform_.points();
    const int64_t fitting = std::clamp(512 / points, kernels_.lanes, kMostBatch);
    batch_ = points > 8192 ? 1 : std::min(fitting - fitting % kernels_.lanes, lines());
    // A further cache line keeps the planes from competing for the same sets.
    plane_ = round_up(checked_multiply(points + 1, batch_), 8) + 8;
  }

  [[nodiscard]] int64_t batches() const { return divide_up(lines(), batch_); }
  [[nodiscard]] double cycles() const { return 10.0 * static_cast<double>(plane_); }
  [[nodiscard]] int64_t scratch_bytes() const {
    return checked_multiply(plane_, 4 * sizeof(double));
  }

  void run(const float* input, float* output, int64_t index, double* scratch) const {
    const int64_t first = index * batch_;
    const int64_t batch = std::min(batch_, lines() - first);
    ComplexPlanes values{scratch, scratch + plane_};
    ComplexPlanes spare{scratch + 2 * plane_, scratch + 3 * plane_};
    const int64_t side_by_side = to_.inner / 2;
    std::array<double, kMostBatch> noises;
    std::array<float*, kMostBatch> targets;
    for (int64_t line = 0, outer = first / side_by_side, inner = first % side_by_side; line < batch;
         ++line) {
      const double total = load(input + outer * from_.length * from_.inner + inner * parts_,
                                {values.real + line, values.imaginary + line}, batch);
      noises[line] = total * ops::kFourierNoise * scale_ * (paired_ ? 2 : 1);
      targets[line] = output + outer * to_.length * to_.inner + inner * 2;
      if (++inner == side_by_side) inner = 0, ++outer;
    }
    transform_.run(values, spare, batch);
    if (paired_) {
      kernels_.untangle(values, roots_.planes(), spare, positions_, batch);
      values = spare;
    }
    for (int64_t line = 0; line < batch; ++line) {
      store({values.real + line, values.imaginary + line}, batch, noises[line], targets[line]);
    }
  }

 private:
  static constexpr int64_t kMostBatch = 32;

  [[nodiscard]] int64_t lines() const { return to_.outer * to_.inner / 2; }

  /// Returns the sum of the parts' sizes.
  double load(const float* from, ComplexPlanes to, int64_t batch) const {
    const int64_t samples = std::min(length_, from_.length);
    const int64_t step = paired_ ? 2 * from_.inner : from_.inner;
    const int64_t second = paired_ ? from_.inner : 1;
    const double sign = paired_ ? 1 : sign_;
    // So many positions have both parts, and so many a real one.
    const int64_t whole = paired_ ? samples / 2 : parts_ == 2 ? samples : 0;
    const int64_t real = paired_ ? samples - whole : samples;
    double total = 0;
    for (int64_t k = 0; k < positions_; ++k) {
      const double x = k < real ? from[k * step] : 0;
      const double y = k < whole ? from[k * step + second] * sign : 0;
      to.real[k * batch] = x;
      to.imaginary[k * batch] = y;
      total += std::abs(x) + std::abs(y);
    }
    return total;
  }

  void store(ComplexPlanes from, int64_t batch, double noise, float* to) const {
    const auto put = [&](int64_t k, int64_t source, double sign) {
      const double real = from.real[source * batch] * scale_;
      const double imaginary = from.imaginary[source * batch] * (scale_ * sign);
      to[k * to_.inner] = static_cast<float>(ops::without_noise(real, noise));
      to[k * to_.inner + 1] = static_cast<float>(ops::without_noise(imaginary, noise));
    };
    const int64_t own = paired_ ? positions_ + 1 : to_.length;
    for (int64_t k = 0; k < own; ++k) put(k, k, sign_);
    for (int64_t k = own; k < to_.length; ++k) put(k, length_ - k, -sign_);
  }

  const FourierKernels& kernels_;
  AxisView from_;
  AxisView to_;
  int64_t parts_;
  int64_t length_;
  bool paired_;
  int64_t positions_;
  double sign_;
  double scale_;
  ComplexTransform transform_;
  ComplexTable roots_;
  int64_t batch_ = 0;
  int64_t plane_ = 0;
};

}  // namespace

Kernel fourier_kernel(const Job& job, const op::Fourier& op) {
  const int64_t length = job.node.input(1) == Value::None
                             ? view_around(job.input().shape, op.axis).length
                             : read_integers(*job.known.values(job.node.inputs[1])).front();
  const auto lines = std::make_shared<const FourierLines>(job, op, length);
  const Split split(lines->batches(), lines->cycles(), job.threads());
  const auto run = [=](const Arguments& arguments) {
    split.run(arguments.team, [&](int64_t first, int64_t end, int thread) {
      std::byte* scratch = arguments.scratch + thread * lines->scratch_bytes();
      for (int64_t index = first; index < end; ++index) {
        lines->run(arguments.input<float>(0), arguments.output<float>(0), index,
                   reinterpret_cast<double*>(scratch));
      }
    });
  };
  return {job.name("fourier"), run,
          checked_multiply(lines->scratch_bytes(), split.tasks() > 1 ? job.threads() : 1)};
}

}  // namespace dunnock::cpu
