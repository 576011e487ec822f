#pragma once

#include "backends/opencl/schedule.hpp"

namespace dunnock::opencl {

/// With the choices that the cache has for these shapes, or else those that a search finds if the
/// engine tunes, or else the defaults. `earlier` is as for write_schedule.
std::shared_ptr<const Schedule> make_schedule(const std::shared_ptr<const Subgraph>& subgraph,
                                              const Specialization& shapes,
                                              const Schedule* earlier);

}  // namespace dunnock::opencl
