#pragma once

#include "arguments.hpp"

namespace dunnock::cli {

// Each prints its results, or throws.
void run_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void profile_command(const Arguments& arguments);
void backends_command(const Arguments& arguments);

}  // namespace dunnock::cli
