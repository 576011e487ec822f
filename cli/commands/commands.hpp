#pragma once

#include "commands/arguments.hpp"

namespace dunnock::cli {

// Each prints its results, or throws.
void run_command(const CommandArguments& arguments);
void inspect_command(const CommandArguments& arguments);
void bench_command(const CommandArguments& arguments);
void profile_command(const CommandArguments& arguments);
void compare_command(const CommandArguments& arguments);
void compile_command(const CommandArguments& arguments);
void quantize_command(const CommandArguments& arguments);
void backends_command(const CommandArguments& arguments);

/// Takes the words from "execute-network" on, which follow Arm NN's rules.
void execute_network(int count, const char* const* words);

}  // namespace dunnock::cli
