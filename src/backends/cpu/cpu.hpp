#pragma once

// The vector CPU back end.

#include <memory>

#include "backends/backend.hpp"
#include "backends/cpu/isa.hpp"

namespace dunnock::cpu {

std::unique_ptr<Backend> make_backend(Isa isa);

}  // namespace dunnock::cpu
