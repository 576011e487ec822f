#include "commands/commands.hpp"
#include "dunnock/network.hpp"

namespace dunnock::cli {

void compile_command(const CommandArguments& arguments) {
  const Options options = load_options(arguments);
  Network::load(arguments.model, options).save(arguments.compiled, options);
}

}  // namespace dunnock::cli
