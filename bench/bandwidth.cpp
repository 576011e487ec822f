// Prints how fast some threads read the same memory again and again, in GB/s, at the best of
// several ways. Its arguments are the bytes and the threads. race.py builds it for this machine.

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

namespace {

using Line = std::uint64_t __attribute__((vector_size(64)));

constexpr std::size_t kHugePage = std::size_t{2} << 20;
constexpr int kPasses = 8;

volatile std::uint64_t opaque = 0;

/// Reads from so many distant places at once.
void read_lines(const Line* lines, std::size_t count, std::size_t streams) {
  const std::size_t length = count / streams;
  Line sum{};
  for (int pass = 0; pass < kPasses; ++pass) {
    for (std::size_t i = 0; i < length; ++i) {
      for (std::size_t stream = 0; stream < streams; ++stream) sum += lines[stream * length + i];
    }
  }
  for (int lane = 0; lane < 8; ++lane) opaque = sum[lane];
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const std::size_t bytes = (std::stoul(arguments[1]) / kHugePage + 1) * kHugePage;
  const std::size_t threads = std::stoul(arguments[2]);
  auto* lines = static_cast<Line*>(std::aligned_alloc(kHugePage, bytes));
  madvise(lines, bytes, MADV_HUGEPAGE);
  std::memset(lines, 1, bytes);
  // An odd share keeps the streams from falling in the same sets of the caches.
  const std::size_t share = bytes / sizeof(Line) / threads - 1001;
  double best = 0;
  for (const std::size_t streams : {1, 2, 4, 8, 1, 2, 4, 8}) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::thread> readers(threads);
    for (std::size_t i = 0; i < threads; ++i) {
      readers[i] = std::thread(read_lines, lines + i * share, share, streams);
    }
    for (std::thread& reader : readers) reader.join();
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best,
                    static_cast<double>(kPasses * threads * share * sizeof(Line)) / time.count());
  }
  std::free(lines);
  std::printf("%.1f\n", best);
}
