#include "ops/rearrangement.hpp"

#include "backends/cpu/copier.hpp"
#include "backends/cpu/families.hpp"
#include "backends/cpu/parallel.hpp"

namespace dunnock::cpu {
namespace {

/// Copies that fill alternate parts of the same rows take turns at about this much, which with
/// as much read is a 32 KiB L1, so it is still there when the next one comes to it.
constexpr int64_t kTurnBytes = 16384;

struct PlannedCopy {
  int input = 0;
  int output = 0;
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  Copier copier;

  [[nodiscard]] const std::byte* source(const void* const* inputs, const Tensor& zero) const {
    const void* whole = input == ops::kZeroSource ? zero.bytes().data() : inputs[input];
    return static_cast<const std::byte*>(whole) + from_offset;
  }
};

/// Where each output starts in the first input, if they are all contiguous parts of it.
std::vector<int64_t> view_offsets(const std::vector<ops::StridedCopy>& copies,
                                  const std::vector<TensorInfo>& outputs) {
  std::vector<int64_t> offsets(outputs.size());
  for (const ops::StridedCopy& copy : copies) {
    const ops::CopyAxis& axis = copy.axes.front();
    const TensorInfo& output = outputs[copy.output];
    const bool in_order = axis.size == 1 || (axis.from_stride == 1 && axis.to_stride == 1);
    if (copy.input != 0 || !in_order || axis.size != output.shape.element_count()) return {};
    offsets[copy.output] = copy.from_offset * element_size(output);
  }
  return offsets;
}

/// There is one if each copy has a loop over the output's pixels.
std::optional<Tiling> copy_tiling(const Job& job, const std::vector<PlannedCopy>& pieces,
                                  const Tensor& zero, double cycles) {
  if (job.node.outputs.size() > 1 || job.node.inputs.size() > kMostStageInputs) return {};
  Tiling tiling = tiling_of(job.output());
  uint32_t scattered = 0;
  for (const PlannedCopy& piece : pieces) {
    const std::optional<CopyLoop> loop = piece.copier.divided();
    const int64_t pixel_bytes = tiling.columns * tiling.element_size;
    if (!loop || loop->size != tiling.pixels || loop->to_stride != pixel_bytes) return {};
    if (piece.input == ops::kZeroSource) continue;
    const Tiling input = tiling_of(job.input(piece.input));
    const bool is_local =
        input.pixels == tiling.pixels && loop->from_stride == input.columns * input.element_size;
    (is_local ? tiling.local_inputs : scattered) |= 1U << piece.input;
  }
  tiling.local_inputs &= ~scattered;
  tiling.cycles = cycles / static_cast<double>(tiling.pixels);
  tiling.bind = [pieces, zero](const TileLimits&) -> TileKernel {
    return {[=](const Tile& tile) {
      for (const PlannedCopy& piece : pieces) {
        piece.copier.run_turns(piece.source(tile.inputs, zero), tile.output + piece.to_offset,
                               tile.first_pixel, tile.pixels);
      }
    }};
  };
  return tiling;
}

}  // namespace

Stage rearrangement_stage(const Job& job) {
  const std::vector<TensorInfo> outputs = job.known.outputs(job.node);
  const std::vector<ops::StridedCopy> copies =
      ops::copies_of(job.node.op, job.known.operands(job.node), outputs);
  if (std::vector<int64_t> offsets = view_offsets(copies, outputs); !offsets.empty()) {
    return {{.name = "view", .view_offsets = std::move(offsets)}};
  }

  const TensorInfo& output = job.output();
  const int64_t size = element_size(output);
  std::vector<PlannedCopy> pieces;
  Tensor zero;
  int64_t bytes = 0;
  double cycles = 0;
  for (const ops::StridedCopy& copy : copies) {
    if (copy.input == ops::kZeroSource) zero = zero_tensor({output.type, {}, output.quantization});
    pieces.push_back({copy.input, copy.output, copy.from_offset * size, copy.to_offset * size,
                      Copier(copy.axes, size, job.isa)});
    bytes += pieces.back().copier.bytes();
    cycles += pieces.back().copier.cycles();
  }
  // Every copy is cut into the same shares, so one thread writes all the channels of its pixels.
  const int64_t tasks = Split(bytes, cycles / static_cast<double>(bytes), job.threads()).tasks();
  const int64_t turns =
      pieces.size() == 1 ? 1 : divide_up(bytes / std::ssize(pieces), kTurnBytes * tasks);
  std::optional<Tiling> tiling = copy_tiling(job, pieces, zero, cycles);
  const auto run = [pieces = std::move(pieces), zero, tasks, turns](const Arguments& arguments) {
    arguments.team.run(tasks, [&](int64_t task, int) {
      for (int64_t part = task * turns; part < (task + 1) * turns; ++part) {
        for (const PlannedCopy& piece : pieces) {
          piece.copier.run(piece.source(arguments.inputs, zero),
                           arguments.output<std::byte>(piece.output) + piece.to_offset, part,
                           tasks * turns);
        }
      }
    });
  };
  return {{job.name("copy"), run}, std::move(tiling)};
}

}  // namespace dunnock::cpu
