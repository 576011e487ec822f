#include "fuzz/load_and_run.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    dunnock::testing::load_and_run(std::as_bytes(std::span(data, size)));
  } catch (const dunnock::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
