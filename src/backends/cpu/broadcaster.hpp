#pragma once

#include <array>
#include <functional>
#include <optional>

#include "backends/cpu/copier.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {

/// Applies a function of dense spans to operands that broadcast. The output is cut into blocks, and
/// an operand that repeats within a block is spread out in L1 first, and kept while it stays the
/// same. So a per-channel operand costs the same whether there are 3 channels or 300.
class Broadcaster {
 public:
  static constexpr size_t kMostOperands = 3;
  using Function = std::function<void(const void* const* operands, void* output, int64_t count)>;

  /// The output isn't empty. `cycles` is a rough cost of one element.
  Broadcaster(const std::vector<TensorInfo>& operands, const TensorInfo& output, Function function,
              double cycles, int threads, Isa isa);

  /// An operand of the output's shape and element size may be the output.
  void run(const void* const* operands, void* output, std::byte* scratch, Team& team) const;

  /// Makes the output's elements from `first` up to `end`, with one thread's scratch memory.
  void run_range(const void* const* operands, void* output, std::byte* scratch, int64_t first,
                 int64_t end) const;

  [[nodiscard]] int64_t thread_bytes() const { return thread_bytes_; }
  [[nodiscard]] int64_t scratch_bytes() const { return threads_ * thread_bytes_; }

 private:
  using Strides = std::array<int64_t, kMostOperands>;
  struct Axis {
    int64_t size = 1;
    Strides strides{};
  };
  /// For an operand that repeats within a block.
  struct SpreadOperand {
    Copier whole;
    Copier last;
    int64_t scratch_offset = 0;
  };

  static std::vector<Axis> collapse(const std::vector<TensorInfo>& operands, const Shape& output);
  /// The elements along the innermost axis that counts blocks.
  [[nodiscard]] int64_t line_size() const {
    return (outer_.back().size - 1) * block_size_ + last_size_;
  }

  Function function_;
  /// Those that count blocks, with strides in bytes. The last one steps by a block's rows.
  std::vector<Axis> outer_;
  std::vector<std::optional<SpreadOperand>> spreads_;
  std::array<int64_t, kMostOperands> sizes_{};
  /// The elements in each last block along the innermost of those axes, and in the others.
  int64_t last_size_ = 0;
  int64_t block_size_ = 0;
  int64_t output_size_;
  int64_t threads_;
  int64_t thread_bytes_ = 0;
  Split split_{1, 0, 1};
};

/// A stage whose inputs are a broadcaster's operands. It is named after the job.
Stage broadcasting_stage(const Job& job, std::string_view algorithm,
                         const std::vector<TensorInfo>& operands, const TensorInfo& output,
                         Broadcaster::Function function, double cycles);

}  // namespace dunnock::cpu
