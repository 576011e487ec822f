// Repairs the checksums of a .dnk file, so that changes reach what lies behind them.

#include "formats/compiled/file.hpp"
#include "fuzz/load_and_run.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto given = std::as_bytes(std::span(data, size));
  std::vector<std::byte> file(given.begin(), given.end());
  dunnock::compiled::repair_checksums(file);
  try {
    dunnock::testing::load_and_run(file);
  } catch (const dunnock::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
