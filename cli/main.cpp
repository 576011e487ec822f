#include <new>

#include "commands/arguments.hpp"
#include "commands/commands.hpp"
#include "io/console.hpp"
#include "io/signals.hpp"

int main(int count, char** words) {
  using namespace dunnock;
  cli::handle_signals();
  try {
    if (count > 1 && std::string_view(words[1]) == "execute-network") {
      cli::execute_network(count - 1, words + 1);
      return 0;
    }
    const std::variant<cli::CommandArguments, int> parsed = cli::parse_arguments(count, words);
    if (const int* status = std::get_if<int>(&parsed)) return *status;
    const auto& arguments = std::get<cli::CommandArguments>(parsed);
    arguments.command(arguments);
    return 0;
  } catch (const Error& error) {
    cli::note(fmt::format("dunnock: {}", error.what()));
    return error.kind() == ErrorKind::InvalidArgument ? cli::kWrongUsage : cli::kFailure;
  } catch (const std::bad_alloc&) {
    cli::note("dunnock: out of memory");
  } catch (const std::exception& error) {
    cli::note(fmt::format("dunnock: {}", error.what()));
  }
  return cli::kFailure;
}
