#include "backends/cpu/stages/tiled_job.hpp"

#include <array>

#include "core/memory.hpp"

namespace dunnock::cpu {
namespace {

/// Where a matrix would start, if the element so many bytes into it is at `place`.
std::byte* origin_of(std::byte* place, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it lies outside the buffer, and is never read.
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(place) - bytes);
}

class TiledJob {
 public:
  TiledJob(std::span<const ListedStage> stages, const Schedule& schedule,
           std::vector<StageSource>& sources)
      : blocking_(*schedule.blocks),
        image_(stages[schedule.last].stage.tiling->pixels / schedule.blocks->images),
        band_(schedule.band),
        unit_(schedule.unit),
        has_parts_(schedule.blocks->parts.pieces() > 1) {
    ScratchLayout scratch;
    add_step(stages, schedule, schedule.last, std::min(band_, image_), scratch, sources);
    // No stage is in the middle of a tile while another runs, so they share this.
    own_offset_ = scratch.add(std::ranges::max(steps_, {}, [](const Step& step) {
                                return step.kernel.scratch_bytes;
                              }).kernel.scratch_bytes);
    thread_bytes_ = scratch.bytes();
  }

  [[nodiscard]] int64_t thread_bytes() const { return thread_bytes_; }

  void operator()(const Arguments& arguments) const {
    blocking_.run(arguments.team, arguments.scratch, thread_bytes_,
                  [&](const OutputBlock& block, std::byte* scratch) {
                    Work work{arguments.inputs, block, scratch};
                    const int64_t first = block.image * image_ + block.first_row;
                    for_each_band(block.rows, band_, unit_, [&](int64_t start, int64_t count) {
                      produce(steps_.back(), first + start, count, arguments.output<std::byte>(0),
                              steps_.back().columns, work);
                    });
                  });
  }

 private:
  struct Input {
    /// One of the job's own, or else the step that makes it, or neither if it is left out.
    int given = -1;
    int step = -1;
    int64_t buffer = 0;
  };

  struct Step {
    TileKernel kernel{};
    std::array<Input, kMostStageInputs> inputs{};
    size_t input_count = 0;
    int64_t columns = 0;
    int64_t element_size = 0;
    int64_t row = 0;
    int64_t image = 0;
    std::optional<RowReach> reach{};
    int64_t ring_rows = 0;
  };

  /// One block, on one thread.
  struct Work {
    const void* const* given;
    const OutputBlock& block;
    std::byte* scratch;
    /// For each step that fills a ring, the first of the image's rows that it hasn't made.
    std::array<int64_t, StageList::kMostStages> filled{};
  };

  int add_step(std::span<const ListedStage> stages, const Schedule& schedule, int index,
               int64_t pixels, ScratchLayout& scratch, std::vector<StageSource>& sources) {
    const ListedStage& listed = stages[index];
    const Tiling& tiling = *listed.stage.tiling;
    const auto most_columns = [&](const Tiling& of) {
      return has_parts_ ? schedule.blocks->parts.largest() : of.columns;
    };
    Step step{.input_count = listed.inputs.size(),
              .columns = tiling.columns,
              .element_size = tiling.element_size,
              .row = tiling.row,
              .image = tiling.image,
              .reach = tiling.reach};
    for (size_t input = 0; input < listed.inputs.size(); ++input) {
      const StageSource& source = listed.inputs[input];
      if (source.kind == StageSource::Kind::None) continue;
      if (!has_stage(schedule.stages, source)) {
        step.inputs[input].given = static_cast<int>(sources.size());
        sources.push_back(source);
        continue;
      }
      const Tiling& before = *stages[source.index].stage.tiling;
      const int64_t held = input_pixels(tiling, input, pixels);
      if (input == 0 && tiling.reach && tiling.reach->takes_ring) {
        step.ring_rows = held / tiling.reach->width;
      }
      step.inputs[input].step = add_step(stages, schedule, source.index, held, scratch, sources);
      // A product may read a little past its input.
      step.inputs[input].buffer =
          scratch.add(held * most_columns(before) * before.element_size + kAlignment);
    }
    step.kernel = tiling.bind({pixels, most_columns(tiling), step.ring_rows});
    steps_.push_back(std::move(step));
    return static_cast<int>(steps_.size()) - 1;
  }

  void produce(const Step& step, int64_t first, int64_t pixels, std::byte* output, int64_t stride,
               Work& work) const {
    std::array<const void*, kMostStageInputs> inputs{};
    Tile tile{.first_pixel = first,
              .pixels = pixels,
              .first_column = work.block.first_column,
              .columns = has_parts_ ? work.block.columns : step.columns,
              .inputs = inputs.data(),
              .output = output,
              .input_stride = step.columns,
              .output_stride = stride,
              .scratch = work.scratch + own_offset_};
    for (size_t index = 0; index < step.input_count; ++index) {
      const Input& input = step.inputs[index];
      if (input.given >= 0) inputs[index] = work.given[input.given];
      if (input.step < 0) continue;
      tile.input_stride = tile.columns;
      inputs[index] = index == 0 && step.reach ? hold_rows(step, first, pixels, work)
                                               : hold(input, first, pixels, 0, work);
    }
    step.kernel.run(tile);
  }

  /// Has an input's pixels made in its buffer, from the buffer's pixel `place` on. Gives the
  /// origin.
  std::byte* hold(const Input& input, int64_t first, int64_t pixels, int64_t place,
                  Work& work) const {
    const Step& step = steps_[input.step];
    const int64_t stride = has_parts_ ? work.block.columns : step.columns;
    std::byte* origin =
        origin_of(work.scratch + input.buffer,
                  ((first - place) * stride + work.block.first_column) * step.element_size);
    if (pixels > 0) produce(step, first, pixels, origin, stride, work);
    return origin;
  }

  std::byte* hold_rows(const Step& step, int64_t first, int64_t pixels, Work& work) const {
    const RowReach& reach = *step.reach;
    const Input& input = step.inputs[0];
    const int64_t start = first / step.image * reach.rows;
    const int64_t top = first % step.image / step.row * reach.stride - reach.pad;
    const int64_t bottom = top + (divide_up(pixels, step.row) - 1) * reach.stride + reach.extent;
    int64_t row = std::clamp<int64_t>(top / reach.divisor, 0, reach.rows);
    const int64_t end =
        std::clamp(divide_up(std::max<int64_t>(bottom, 0), reach.divisor), row, reach.rows);
    if (step.ring_rows == 0) {
      return hold(input, (start + row) * reach.width, (end - row) * reach.width, 0, work);
    }
    int64_t& filled = work.filled[input.step];
    for (row = std::max(row, filled); row < end; row = filled) {
      const int64_t place = row % step.ring_rows;
      filled = std::min(end, row + step.ring_rows - place);
      hold(input, (start + row) * reach.width, (filled - row) * reach.width, place * reach.width,
           work);
    }
    return hold(input, 0, 0, 0, work);
  }

  Blocking blocking_;
  int64_t image_;
  int64_t band_;
  int64_t unit_;
  bool has_parts_;
  /// Each comes after those that it reads.
  std::vector<Step> steps_;
  int64_t own_offset_ = 0;
  int64_t thread_bytes_ = 0;
};

/// Such as "dense_depthwise_int8.avx2": each stage's algorithm, and the rest of the last's name.
std::string name_of(std::span<const ListedStage> stages, const Schedule& schedule) {
  std::string name;
  for (int index = 0; index < schedule.last; ++index) {
    const std::string& own = stages[index].stage.kernel.name;
    if ((schedule.stages >> index & 1) != 0) name += own.substr(0, own.rfind('_') + 1);
  }
  return name + stages[schedule.last].stage.kernel.name;
}

}  // namespace

Kernel tiled_kernel(std::span<const ListedStage> stages, const Schedule& schedule, int threads,
                    std::vector<StageSource>& sources) {
  TiledJob job(stages, schedule, sources);
  const int64_t scratch_bytes =
      checked_multiply(schedule.blocks->threads > 1 ? threads : 1, job.thread_bytes());
  return {name_of(stages, schedule), std::move(job), scratch_bytes};
}

}  // namespace dunnock::cpu
