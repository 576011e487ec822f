#pragma once

// The vector CPU back end.

#include <memory>

#include "backends/backend.hpp"
#include "backends/cpu/isa.hpp"

namespace dunnock::cpu {

/// `fp16` allows half-precision arithmetic where the processor has it.
std::unique_ptr<Backend> make_backend(Isa isa, bool fp16);

}  // namespace dunnock::cpu
