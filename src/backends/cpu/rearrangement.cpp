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

}  // namespace

Kernel rearrangement_kernel(const Job& job) {
  const std::vector<TensorInfo> outputs = job.known.outputs(job.node);
  const std::vector<ops::StridedCopy> copies =
      ops::copies_of(job.node.op, job.known.operands(job.node), outputs);
  if (std::vector<int64_t> offsets = view_offsets(copies, outputs); !offsets.empty()) {
    return {.name = "view", .view_offsets = std::move(offsets)};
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
  const auto run = [pieces = std::move(pieces), zero, tasks, turns](const Arguments& arguments) {
    arguments.team.run(tasks, [&](int64_t task, int) {
      for (int64_t part = task * turns; part < (task + 1) * turns; ++part) {
        for (const PlannedCopy& piece : pieces) {
          const std::byte* from = piece.input == ops::kZeroSource
                                      ? zero.bytes().data()
                                      : arguments.input<std::byte>(piece.input);
          piece.copier.run(from + piece.from_offset,
                           arguments.output<std::byte>(piece.output) + piece.to_offset, part,
                           tasks * turns);
        }
      }
    });
  };
  return {job.name("copy"), run};
}

}  // namespace dunnock::cpu
