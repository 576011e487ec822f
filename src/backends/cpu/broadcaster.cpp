#include "backends/cpu/broadcaster.hpp"

namespace dunnock::cpu {
namespace {

/// A span of this many elements is worth a call of its own: 16 vectors of floats at the widest.
/// No cache or register fixes it.
constexpr int64_t kLongSpan = 256;
/// Three operands and the output are then 16 KiB, half of a 32 KiB L1, so spread operands stay in
/// it while the others stream through.
constexpr int64_t kSpreadBytes = 4096;
/// Without those, blocks only have to be small enough to share out: 4,096 floats are some 1,600
/// cycles, a fifth of a task.
constexpr int64_t kDenseBytes = 16384;
/// The most elements in a vector: the bytes in 512 bits. Blocks are a multiple of it where they can
/// be.
constexpr int64_t kWidestVector = 64;

}  // namespace

std::vector<Broadcaster::Axis> Broadcaster::collapse(const std::vector<TensorInfo>& operands,
                                                     const Shape& output) {
  std::vector<Axis> axes;
  Strides dense{1, 1, 1};
  for (int axis = -1; axis >= -output.rank(); --axis) {
    if (output[axis] == 1) continue;
    Axis next{output[axis], {}};
    bool continues = !axes.empty();
    for (size_t operand = 0; operand < operands.size(); ++operand) {
      const Shape& shape = operands[operand].shape;
      if (-axis <= shape.rank() && shape[axis] != 1) {
        next.strides[operand] = dense[operand];
        dense[operand] *= next.size;
      }
      continues =
          continues && next.strides[operand] == axes.back().strides[operand] * axes.back().size;
    }
    if (continues) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  if (axes.empty()) axes.push_back({1, {1, 1, 1}});
  std::ranges::reverse(axes);
  return axes;
}

Broadcaster::Broadcaster(const std::vector<TensorInfo>& operands, const TensorInfo& output,
                         Function function, double cycles, int threads, Isa isa)
    : function_(std::move(function)),
      outer_(collapse(operands, output.shape)),
      spreads_(operands.size()),
      output_size_(element_size(output)),
      threads_(threads) {
  // A block is some rows along one axis, with all of the axes within it.
  const std::vector<Axis> axes = outer_;
  int64_t row = 1;
  for (; outer_.size() > 1 && row * outer_.back().size < kLongSpan; outer_.pop_back()) {
    row *= outer_.back().size;
  }
  const std::span<const Axis> within(axes.begin() + std::ssize(outer_) - 1, axes.end());
  const auto repeats = [&](size_t operand) {
    return std::ranges::any_of(within,
                               [&](const Axis& axis) { return axis.strides[operand] == 0; });
  };
  int64_t most = kDenseBytes / output_size_;
  for (size_t operand = 0; operand < operands.size(); ++operand) {
    if (repeats(operand)) most = std::min(most, kSpreadBytes / element_size(operands[operand]));
  }
  const int64_t all_rows = within.front().size;
  int64_t rows = most / row;
  if (rows >= kWidestVector) rows -= rows % kWidestVector;
  rows = std::min(rows, all_rows);
  const int64_t last_rows = (all_rows - 1) % rows + 1;
  block_size_ = rows * row;
  last_size_ = last_rows * row;

  for (size_t operand = 0; operand < operands.size(); ++operand) {
    const int64_t size = sizes_[operand] = element_size(operands[operand]);
    if (repeats(operand)) {
      const auto copier = [&](int64_t count) {
        std::vector<ops::CopyAxis> loops{{count, within.front().strides[operand], row}};
        for (const Axis& axis : within.subspan(1)) {
          loops.push_back({axis.size, axis.strides[operand], loops.back().to_stride / axis.size});
        }
        return Copier(loops, size, isa);
      };
      spreads_[operand] = SpreadOperand{copier(rows), copier(last_rows), thread_bytes_};
      thread_bytes_ += round_up(block_size_ * size, kAlignment);
    }
    for (Axis& axis : outer_) axis.strides[operand] *= size;
    outer_.back().strides[operand] *= rows;
  }
  outer_.back().size = divide_up(all_rows, rows);
  int64_t blocks = 1;
  for (const Axis& axis : outer_) blocks *= axis.size;
  split_ = Split(blocks, cycles * static_cast<double>(block_size_), threads);
}

void Broadcaster::run(const void* const* operands, void* output, std::byte* scratch,
                      Team& team) const {
  // Scalar arithmetic and the steps of a recurrent cell are mostly overhead.
  if (thread_bytes_ == 0 && outer_.size() == 1 && split_.tasks() == 1) {
    return function_(operands, output, line_size());
  }
  const auto start_of = [&, across = outer_.back().size](int64_t block) {
    return block / across * line_size() + block % across * block_size_;
  };
  split_.run(team, [&](int64_t first, int64_t end, int thread) {
    run_range(operands, output, scratch + thread * thread_bytes_, start_of(first), start_of(end));
  });
}

void Broadcaster::run_range(const void* const* operands, void* output, std::byte* scratch,
                            int64_t first, int64_t end) const {
  const int innermost = static_cast<int>(outer_.size()) - 1;
  const int64_t across = outer_[innermost].size;
  std::array<int64_t, kMaxRank> position{};
  position[innermost] = first % line_size() / block_size_;
  int64_t skipped = first % line_size() % block_size_;
  int64_t rest = first / line_size();
  for (int axis = innermost - 1; axis >= 0; --axis) {
    position[axis] = rest % outer_[axis].size;
    rest /= outer_[axis].size;
  }
  // What each operand's scratch holds.
  std::array<const std::byte*, kMostOperands> held_from{};
  std::array<int64_t, kMostOperands> held_count{};
  for (; first < end; skipped = 0) {
    const bool is_last = position[innermost] == across - 1;
    const int64_t count = is_last ? last_size_ : block_size_;
    std::array<const void*, kMostOperands> spans{};
    for (size_t operand = 0; operand < spreads_.size(); ++operand) {
      const auto* from = static_cast<const std::byte*>(operands[operand]);
      for (int axis = 0; axis <= innermost; ++axis) {
        from += position[axis] * outer_[axis].strides[operand];
      }
      spans[operand] = from + skipped * sizes_[operand];
      if (const std::optional<SpreadOperand>& spread = spreads_[operand]) {
        std::byte* buffer = scratch + spread->scratch_offset;
        spans[operand] = buffer + skipped * sizes_[operand];
        if (from == held_from[operand] && count <= held_count[operand]) continue;
        (is_last ? spread->last : spread->whole).run(from, buffer);
        held_from[operand] = from;
        held_count[operand] = count;
      }
    }
    const int64_t wanted = std::min(count - skipped, end - first);
    function_(spans.data(), static_cast<std::byte*>(output) + first * output_size_, wanted);
    first += wanted;
    for (int axis = innermost; axis >= 0 && ++position[axis] == outer_[axis].size; --axis) {
      position[axis] = 0;
    }
  }
}

Stage broadcasting_stage(const Job& job, std::string_view algorithm,
                         const std::vector<TensorInfo>& operands, const TensorInfo& output,
                         Broadcaster::Function function, double cycles) {
  const auto broadcaster = std::make_shared<const Broadcaster>(
      operands, output, std::move(function), cycles, job.threads(), job.isa);
  Tiling tiling = tiling_of(output);
  tiling.cycles = cycles * static_cast<double>(tiling.columns);
  for (size_t index = 0; index < operands.size(); ++index) {
    const bool is_whole = operands[index].shape.element_count() == output.shape.element_count();
    tiling.local_inputs |= uint32_t{is_whole} << index;
  }
  tiling.bind = [broadcaster](const TileLimits&) -> TileKernel {
    return {[broadcaster](const Tile& tile) {
              broadcaster->run_range(tile.inputs, tile.output, tile.scratch,
                                     tile.first_pixel * tile.columns,
                                     (tile.first_pixel + tile.pixels) * tile.columns);
            },
            broadcaster->thread_bytes()};
  };
  const auto run = [broadcaster](const Arguments& arguments) {
    broadcaster->run(arguments.inputs, arguments.outputs[0], arguments.scratch, arguments.team);
  };
  return {{job.name(algorithm), run, broadcaster->scratch_bytes()}, std::move(tiling)};
}

}  // namespace dunnock::cpu
