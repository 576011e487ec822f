#pragma once

#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// A compiled schedule, with the cache's tuning results if it has any. If it has none and the
/// engine is to tune, it searches for them first.
std::shared_ptr<const Schedule> make_schedule(const Subgraph& subgraph,
                                              const Specialization& shapes);

}  // namespace dunnock::opencl
