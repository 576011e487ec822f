#include "backends/cpu/copier.hpp"

#include <algorithm>

namespace dunnock::cpu {
namespace {

/// Shares of a long loop start at multiples of this, which keeps 64-byte vectors and cache
/// lines whole even for elements of one byte.
constexpr int64_t kGrain = 64;
/// A loop of this size divides evenly enough: it has the four tasks each of four threads.
constexpr int64_t kDivisible = 16;
/// The longest side of a tile that is transposed in registers.
constexpr int64_t kTile = 32;

int64_t share_start(int64_t size, int64_t part, int64_t parts) {
  if (part == parts) return size;
  const int64_t grain = size >= 4 * kGrain * parts ? kGrain : 1;
  return (size / parts * part + size % parts * part / parts) / grain * grain;
}

}  // namespace

Copier::Copier(const std::vector<ops::CopyAxis>& axes, int64_t element_size, Isa isa)
    : unit_(element_size), bytes_(element_size) {
  for (const ops::CopyAxis& axis : axes) {
    bytes_ *= axis.size;
    if (axis.size == 1) continue;
    loops_.push_back({axis.size, axis.from_stride * element_size, axis.to_stride * element_size});
  }
  while (!loops_.empty() && loops_.back().from_stride == unit_ &&
         loops_.back().to_stride == unit_) {
    unit_ *= loops_.back().size;
    loops_.pop_back();
  }
  // In a transpose, the loop that reads contiguously goes next to the one that writes so.
  const auto reader = std::ranges::find(loops_, unit_, &CopyLoop::from_stride);
  if (unit_ == element_size && reader != loops_.end() && reader + 1 != loops_.end() &&
      loops_.back().from_stride != 0) {
    std::rotate(reader, reader + 1, loops_.end() - 1);
  }
  if (loops_.size() < kBlockLoops) loops_.insert(loops_.begin(), kBlockLoops - loops_.size(), {});

  const auto block = loops_.end() - kBlockLoops;
  function_ = kernels<CopyKernels>(isa).choose({block[0], block[1], block[2], unit_});
  // The outermost loop that divides well. A transpose's shares must each hold a whole tile.
  const bool transposes = unit_ == element_size && block[1].from_stride == unit_;
  const auto divided = std::ranges::max_element(loops_, {}, [&](const CopyLoop& loop) {
    const int64_t least_share = transposes && &loop >= &block[1] ? kTile : 1;
    return loop.size <= kMostInterleaved ? 0
                                         : std::min(divide_up(loop.size, least_share), kDivisible);
  });
  divided_ = divided - loops_.begin();
}

double Copier::cycles() const {
  const auto bytes = static_cast<double>(bytes_);
  return bytes / 16 + bytes / static_cast<double>(std::max<int64_t>(unit_, 4));
}

void Copier::run(const std::byte* from, std::byte* to, int64_t part, int64_t parts) const {
  const CopyLoop& divided = loops_[divided_];
  // A few long units are shared out by their bytes.
  const bool by_bytes = divided.size < kDivisible && unit_ >= kLongUnit;
  const bool whole = parts == 1 || (!by_bytes && divided.size <= kMostInterleaved);
  if (whole && part > 0) return;
  const int64_t size = by_bytes ? unit_ : divided.size;
  const int64_t first = whole ? 0 : share_start(size, part, parts);
  const int64_t count = whole ? size : share_start(size, part + 1, parts) - first;
  if (count > 0) run_range(from, to, first, count, by_bytes);
}

std::optional<CopyLoop> Copier::divided() const {
  if (loops_[divided_].size <= kMostInterleaved) return std::nullopt;
  return loops_[divided_];
}

void Copier::run_range(const std::byte* from, std::byte* to, int64_t first, int64_t count,
                       bool by_bytes) const {
  const CopyLoop& divided = loops_[divided_];
  const auto loop = [&](size_t index) {
    CopyLoop found = loops_[index];
    if (index == divided_ && !by_bytes) found.size = count;
    return found;
  };
  const size_t outer = loops_.size() - kBlockLoops;
  const CopyBlock block{loop(outer), loop(outer + 1), loop(outer + 2), by_bytes ? count : unit_};
  const auto descend = [&](const auto& self, size_t depth, const std::byte* source,
                           std::byte* target) -> void {
    if (depth == outer) return function_(block, source, target);
    const CopyLoop around = loop(depth);
    for (int64_t index = 0; index < around.size; ++index) {
      self(self, depth + 1, source + index * around.from_stride, target + index * around.to_stride);
    }
  };
  descend(descend, 0, from + first * (by_bytes ? 1 : divided.from_stride),
          to + first * (by_bytes ? 1 : divided.to_stride));
}

void copy_matrix(const CopyKernels& copies, const std::byte* from, MatrixStrides source,
                 std::byte* to, MatrixStrides target, int64_t rows, int64_t columns, int64_t size) {
  if (rows == 0 || columns == 0) return;
  CopyBlock block{{},
                  {rows, source.row * size, target.row * size},
                  {columns, source.column * size, target.column * size},
                  size};
  if (target.column != 1) std::swap(block.rows, block.columns);
  if (block.columns.from_stride == size && block.columns.to_stride == size) {
    block = {{}, {}, block.rows, block.columns.size * size};
  }
  copies.choose(block)(block, from, to);
}

}  // namespace dunnock::cpu
