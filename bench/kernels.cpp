// Times each matrix kernel that this processor can run, on one core. An argument keeps those whose
// names contain it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "backends/cpu/matrix_choice.hpp"
#include "backends/cpu/products/panels.hpp"
#include "core/errors.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {
namespace {

struct Problem {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

/// Operands in the first-level cache, a band of a convolution, and one row by large weights.
constexpr std::array<Problem, 3> kProblems{{{24, 64, 48}, {96, 256, 192}, {1, 2048, 2048}}};

Buffer filled(int64_t bytes) {
  Buffer buffer(bytes);
  // This is an ordinary number in every format.
  std::memset(buffer.data(), 0x3C, bytes);
  return buffer;
}

/// The best of several rounds, in multiply-adds a nanosecond.
double measure(const MatrixKernel& kernel, const Problem& problem) {
  const auto& [rows, depth, columns] = problem;
  const PanelLayout layout(kernel, columns, 1, depth);
  const int64_t row_bytes = depth * width_of(storage_of(kernel.activations));
  const Buffer left = filled(rows * row_bytes);
  const Buffer right = filled(layout.bytes());
  const Buffer sums(4 * rows * columns);
  Product product = layout.product(right.data(), 0, columns);
  product.left = left.data();
  product.rows = rows;
  product.row_stride = row_bytes;
  product.results = {.data = sums.data(), .stride = columns};

  const int64_t work = rows * depth * columns;
  const int64_t calls = divide_up(20'000'000, work);
  double best = 0;
  for (int round = 0; round < 20; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int64_t call = 0; call < calls; ++call) kernel.multiply(product);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(calls * work) / time.count());
  }
  return best;
}

void report(std::string_view wanted) {
  std::string head = "| Kernel | Listed, a cycle |";
  std::string rule = "|---|--:|";
  for (const Problem& problem : kProblems) {
    head += text(" {} x {} x {} |", problem.rows, problem.depth, problem.columns);
    rule += "--:|";
  }
  std::printf("Multiply-adds a nanosecond, by rows x depth x columns\n\n%s\n%s\n", head.c_str(),
              rule.c_str());
  for (const MatrixKernel* kernel : matrix_kernels(platform::processor_features())) {
    if (kernel->name.find(wanted) == std::string_view::npos) continue;
    std::string line = text("| {} | {} |", kernel->name, kernel->rate);
    for (const Problem& problem : kProblems) line += text(" {:.1f} |", measure(*kernel, problem));
    std::puts(line.c_str());
  }
}

}  // namespace
}  // namespace dunnock::cpu

int main(int count, char** arguments) { dunnock::cpu::report(count > 1 ? arguments[1] : ""); }
