#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "backends/ref/kernels.hpp"
#include "core/stopping.hpp"
#include "ops/fourier.hpp"

namespace dunnock::ref {
namespace {

using Complex = std::complex<double>;

/// Transforms every `stride`th sample into `spectrum`. It halves the length while that is even, and
/// then sums by the definition. `roots` are the powers of the root of unity for the whole length.
void transform(const Complex* samples, size_t stride, std::span<const Complex> roots,
               std::span<Complex> spectrum) {
  const size_t length = spectrum.size();
  if (length % 2 != 0) {
    for (size_t k = 0; k < length; ++k) {
      if (k % 64 == 63) stop_if_asked();
      spectrum[k] = 0;
      for (size_t n = 0; n < length; ++n) {
        spectrum[k] += samples[n * stride] * roots[n * k % length * stride];
      }
    }
    return;
  }
  const size_t half = length / 2;
  transform(samples, 2 * stride, roots, spectrum.first(half));
  transform(samples + stride, 2 * stride, roots, spectrum.last(half));
  for (size_t k = 0; k < half; ++k) {
    const Complex odd = spectrum[half + k] * roots[k * stride];
    spectrum[half + k] = spectrum[k] - odd;
    spectrum[k] += odd;
  }
}

/// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  double result = 1;
  for (int64_t column = 0; column < size; ++column) {
    stop_if_asked();
    double* top = matrix + column * size;
    double* pivot = top;
    for (double* row = top; row < matrix + size * size; row += size) {
      if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
    }
    if (pivot[column] == 0) return 0;
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      result = -result;
    }
    result *= top[column];
    for (double* row = top + size; row < matrix + size * size; row += size) {
      const double factor = row[column] / top[column];
      for (int64_t i = column; i < size; ++i) row[i] -= factor * top[i];
    }
  }
  return result;
}

/// The lines of complex numbers along an axis.
Lines complex_lines(Shape shape, int axis) {
  shape[-1] = 1;
  return {shape, axis};
}

}  // namespace

void compute(const op::Fourier& op, const KernelCall& call) {
  const Lines from = complex_lines(call.shape(0), op.axis);
  const Lines to = complex_lines(call.result_shape(), op.axis);
  const int64_t parts = call.shape(0)[-1];
  const int64_t length = call.inputs[1] ? call.integers(1).front() : from.length;
  const double turn = (op.inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
  const double divisor = op.inverse ? static_cast<double>(length) : 1;
  const bool narrows = call.info(0).type != DataType::Float64;
  std::vector<Complex> roots(length);
  for (int64_t k = 0; k < length; ++k) roots[k] = std::polar(1.0, turn * static_cast<double>(k));

  const Reals x = call.reals(0);
  Reals values(call.count());
  std::vector<Complex> samples(length);
  std::vector<Complex> spectrum(length);
  for (int64_t line = 0; line < from.count; ++line) {
    double noise = 0;
    for (int64_t n = 0; n < std::min(length, from.length); ++n) {
      const double* sample = &x[from.index(line, n) * parts];
      samples[n] = {sample[0], parts == 2 ? sample[1] : 0};
      noise += (std::abs(samples[n].real()) + std::abs(samples[n].imag())) * ops::kFourierNoise;
    }
    const auto result = [&](double part) {
      return (narrows ? ops::without_noise(part, noise) : part) / divisor;
    };
    transform(samples.data(), 1, roots, spectrum);
    for (int64_t k = 0; k < to.length; ++k) {
      values[2 * to.index(line, k)] = result(spectrum[k].real());
      values[2 * to.index(line, k) + 1] = result(spectrum[k].imag());
    }
  }
  call.store(std::move(values));
}

void compute(const op::Determinant&, const KernelCall& call) {
  const int64_t size = call.shape(0)[-1];
  Reals matrices = call.reals(0);
  Reals values(call.count());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = determinant(matrices.data() + i * size * size, size);
  call.store(std::move(values));
}

}  // namespace dunnock::ref
