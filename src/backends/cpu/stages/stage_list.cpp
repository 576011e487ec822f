#include "backends/cpu/stages/stage_list.hpp"

#include <array>
#include <bit>

#include "backends/cpu/stages/tiled_job.hpp"
#include "core/memory.hpp"

namespace dunnock::cpu {
namespace {

/// An offset into one of the workload's inputs, or into the scratch memory.
struct Address {
  static constexpr int kScratch = -1;
  static constexpr int kNowhere = -2;

  int input = kNowhere;
  int64_t offset = 0;

  [[nodiscard]] const std::byte* in(const Arguments& arguments) const {
    if (input == kNowhere) return nullptr;
    return (input == kScratch ? arguments.scratch : arguments.input<std::byte>(input)) + offset;
  }
};

struct BoundJob {
  std::function<void(const Arguments&)> run;
  std::vector<Address> inputs;
  /// In the scratch memory, unless the job is the last.
  int64_t output = 0;
};

/// Whether it can be given the workload's own arguments.
bool reads_inputs_in_order(const BoundJob& job) {
  for (int index = 0; index < std::ssize(job.inputs); ++index) {
    if (job.inputs[index].input != index || job.inputs[index].offset != 0) return false;
  }
  return true;
}

}  // namespace

StageSource StageList::add(Stage stage, std::vector<StageSource> inputs, int64_t output_bytes) {
  stages_.push_back({std::move(stage), std::move(inputs), output_bytes});
  return {StageSource::Kind::Stage, static_cast<int>(stages_.size()) - 1, output_bytes};
}

StageSource StageList::add(Stage stage, std::vector<StageSource> inputs) {
  const Tiling& tiling = *stage.tiling;
  const int64_t bytes =
      checked_multiply(checked_multiply(tiling.pixels, tiling.columns), tiling.element_size);
  return add(std::move(stage), std::move(inputs), bytes);
}

Kernel StageList::kernel(int threads) && {
  const std::vector<Schedule> schedules = schedule(stages_, threads);
  std::vector<Kernel> kernels;
  std::vector<std::vector<StageSource>> sources(schedules.size());
  int64_t own_bytes = 0;
  for (const Schedule& job : schedules) {
    ListedStage& last = stages_[job.last];
    std::vector<StageSource>& reads = sources[kernels.size()];
    if (!job.blocks || (std::has_single_bit(job.stages) && last.stage.kernel.run)) {
      reads = last.inputs;
      kernels.push_back(std::move(last.stage.kernel));
    } else {
      kernels.push_back(tiled_kernel(stages_, job, threads, reads));
    }
    own_bytes = std::max(own_bytes, kernels.back().scratch_bytes);
  }

  Kernel whole;
  ScratchLayout scratch;
  scratch.add(own_bytes);
  std::array<Address, kMostStages> results{};
  std::vector<BoundJob> jobs;
  for (size_t index = 0; index < kernels.size(); ++index) {
    Kernel& kernel = kernels[index];
    BoundJob job{std::move(kernel.run), {}};
    for (const StageSource& source : sources[index]) {
      job.inputs.push_back(source.kind == StageSource::Kind::Stage   ? results[source.index]
                           : source.kind == StageSource::Kind::Input ? Address{source.index}
                                                                     : Address{});
    }
    Address& result = results[schedules[index].last];
    if (!kernel.view_offsets.empty()) {
      result = {job.inputs[0].input, job.inputs[0].offset + kernel.view_offsets[0]};
      continue;
    }
    if (index + 1 < kernels.size()) {
      // A product may read a little past its input.
      job.output = scratch.add(stages_[schedules[index].last].output_bytes + kAlignment);
    }
    result = {Address::kScratch, job.output};
    if (!job.run) continue;
    whole.name += (whole.name.empty() ? "" : " + ") + kernel.name;
    jobs.push_back(std::move(job));
  }
  whole.scratch_bytes = scratch.bytes();
  if (jobs.size() == 1 && reads_inputs_in_order(jobs[0])) {
    whole.run = std::move(jobs[0].run);
    return whole;
  }
  whole.run = [jobs = std::move(jobs)](const Arguments& arguments) {
    std::array<const void*, kMostStages * kMostStageInputs> from;
    for (const BoundJob& job : jobs) {
      for (size_t i = 0; i < job.inputs.size(); ++i) from[i] = job.inputs[i].in(arguments);
      void* const output =
          &job == &jobs.back() ? arguments.outputs[0] : arguments.scratch + job.output;
      job.run({from.data(), &output, arguments.scratch, arguments.team});
    }
  };
  return whole;
}

Workload workload_of(PreparedStage prepared) {
  return {std::move(prepared.nodes),
          std::move(prepared.inputs),
          std::move(prepared.outputs),
          [specialize = std::move(prepared.specialize)](const Specialization& known) {
            return specialize(known).kernel;
          },
          0,
          std::move(prepared.growths)};
}

}  // namespace dunnock::cpu
