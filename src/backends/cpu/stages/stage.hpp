#pragma once

// A stage is an operator, or a product with its epilogue, at known shapes. One that can make its
// output a tile at a time says how, and what each tile reads. Several such stages can then run as
// one job, and the tensors between them exist only as tiles, in each thread's cache.
//
// Here every tensor is a matrix. Its last axis has the columns, and all the others count pixels.

#include <optional>

#include "backends/backend.hpp"
#include "ops/window.hpp"

namespace dunnock::cpu {

/// The most inputs of a stage that is part of a list.
inline constexpr size_t kMostStageInputs = 6;

/// Some pixels and columns of a stage's output. An operand is addressed as if it were whole, by
/// pixel * stride + column, though only what the tile reads or writes may be there.
struct Tile {
  int64_t first_pixel = 0;
  int64_t pixels = 0;
  int64_t first_column = 0;
  int64_t columns = 0;
  const void* const* inputs = nullptr;
  std::byte* output = nullptr;
  /// In elements. Each is the output's columns, unless that operand is held in parts. The first is
  /// for a stage that `keeps_columns`.
  int64_t input_stride = 0;
  int64_t output_stride = 0;
  /// The thread's own.
  std::byte* scratch = nullptr;
};

struct TileLimits {
  int64_t pixels = 0;
  int64_t columns = 0;
  /// If not 0, the first input is a ring, with an image's row y in place y % ring_rows.
  int64_t ring_rows = 0;
};

struct TileKernel {
  std::function<void(const Tile&)> run{};
  int64_t scratch_bytes = 0;
};

/// The rows of an image that its output's rows read: row y reads those from
/// (y * stride - pad) / divisor to (y * stride - pad + extent - 1) / divisor.
struct RowReach {
  /// Of the input.
  int64_t rows = 0;
  int64_t width = 0;
  int64_t stride = 1;
  int64_t pad = 0;
  int64_t extent = 1;
  int64_t divisor = 1;
  /// Whether it can read a ring, so that the rows that two tiles share are made once.
  bool takes_ring = false;

  /// For so many output rows, wherever they start.
  [[nodiscard]] int64_t most_rows(int64_t outputs) const {
    return std::min(divide_up((outputs - 1) * stride + extent - 1, divisor) + 1, rows);
  }
};

struct Tiling {
  int64_t pixels = 0;
  int64_t columns = 0;
  int64_t element_size = 0;
  /// A tile is whole rows of one image, whose last may be short. These are their pixels.
  int64_t row = 1;
  int64_t image = pixels;
  /// It is quickest on a multiple of so many rows, and on at least so many pixels.
  int64_t grain = 1;
  int64_t least_pixels = 1;
  /// A tile's columns may start at any multiple of this. With 0 it has them all.
  int64_t column_unit = 0;
  /// Whether each column reads just the same column of the first input.
  bool keeps_columns = false;

  /// A bit for each input of which a tile reads just its own pixels, or else, for the first, those
  /// of `reach`. Only these may be held as tiles.
  uint32_t local_inputs = 0;
  std::optional<RowReach> reach{};

  /// Rough costs: of one pixel, and what every tile reads whatever its pixels.
  double cycles = 0;
  int64_t weight_bytes = 0;

  std::function<TileKernel(const TileLimits&)> bind{};
};

/// That of a stage with this output, before it says what it reads.
Tiling tiling_of(const TensorInfo& output);

/// That of a window, whose images count the batch and then the output's depth.
Tiling window_tiling(const ops::WindowGeometry& geometry, int64_t element_size);

/// It has a kernel, a tiling or both. Alone it uses the kernel if it has one, and the kernel's name
/// is the stage's in any case.
struct Stage {
  Kernel kernel{};
  std::optional<Tiling> tiling{};
};

/// As a Workload, but for what it is specialised into.
struct PreparedStage {
  std::vector<int> nodes{};
  std::vector<Value> inputs{};
  std::vector<Value> outputs{};
  std::function<Stage(const Specialization&)> specialize{};
  std::vector<Growth> growths{};
};

/// Lays out a kernel's scratch memory.
class ScratchLayout {
 public:
  /// Returns the offset of so many more bytes.
  int64_t add(int64_t bytes);
  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  int64_t bytes_ = 0;
};

}  // namespace dunnock::cpu
