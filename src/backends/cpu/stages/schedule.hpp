#pragma once

// Chooses which of a list's stages share a job, and how each job is cut. No result depends on it.

#include "backends/cpu/stages/blocking.hpp"
#include "backends/cpu/stages/stage_list.hpp"

namespace dunnock::cpu {

/// A bit for each of a list's stages.
using StageSet = uint32_t;

inline bool has_stage(StageSet set, const StageSource& source) {
  return source.kind == StageSource::Kind::Stage && (set >> source.index & 1) != 0;
}

/// One job. Threads share out blocks of its last stage's output, and each goes through a block a
/// band at a time, with every stage making what the next one reads for that band.
struct Schedule {
  StageSet stages = 0;
  int last = 0;
  /// Absent for a stage that has only a kernel.
  std::optional<Blocks> blocks{};
  /// In pixels: the longest band, and what it is a multiple of.
  int64_t band = 0;
  int64_t unit = 1;
  double cycles = 0;
};

/// The most pixels of an input that a stage reads for so many of its own.
int64_t input_pixels(const Tiling& tiling, size_t input, int64_t pixels);

/// In the order that they run.
std::vector<Schedule> schedule(std::span<const ListedStage> stages, int threads);

}  // namespace dunnock::cpu
