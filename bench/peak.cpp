// Prints one core's float32 multiply-add rate, in GFLOP/s. race.py builds it for this machine.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
using Vector = float __attribute__((vector_size(4 * kLanes)));

// Enough independent sums for two units with a latency of six, or four with one of four.
#if defined(__aarch64__)
constexpr int kSums = 24;
#else
constexpr int kSums = 12;
#endif
constexpr int kTrips = 1'000'000;

volatile float opaque = 0.5F;

double measure() {
  const Vector factor = Vector{} + opaque;
  std::array<Vector, kSums> sums{};
  for (Vector& sum : sums) sum += opaque;
  const auto start = std::chrono::steady_clock::now();
  for (int trip = 0; trip < kTrips; ++trip) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  for (const Vector& sum : sums) opaque = sum[0] / 2;
  return 2.0 * kLanes * kSums * kTrips / time.count();
}

}  // namespace

int main() {
  double best = 0;
  for (int round = 0; round < 100; ++round) best = std::max(best, measure());
  std::printf("%.1f\n", best);
}
