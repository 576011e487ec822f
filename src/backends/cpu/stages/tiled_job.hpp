#pragma once

// Runs some stages together. A thread asks the last for a band of its output. That asks the stages
// before it for what the band reads, and they write it to buffers that are the thread's own.
//
// Neighbouring bands of a window share rows. Those are made again, unless the stage takes a ring,
// in which row y is in place y % ring_rows. Each band then overwrites just the rows that are done
// with. With a window of 3 and bands of 2, where * marks what has just been made:
//
//   place     0    1    2    3
//   band 0  | 0* | 1* | 2* | 3* |  -->  rows 0, 1
//   band 1  | 4* | 5* | 2  | 3  |       rows 2, 3
//   band 2  | 4  | 5  | 6* | 7* |       rows 4, 5

#include "backends/cpu/stages/schedule.hpp"

namespace dunnock::cpu {

/// Its kernel takes the inputs that come from outside the job, which it adds to `sources`.
Kernel tiled_kernel(std::span<const ListedStage> stages, const Schedule& schedule, int threads,
                    std::vector<StageSource>& sources);

}  // namespace dunnock::cpu
