// Repairs the checksums and the cache's key of a .dnk file, so that changes reach what lies behind
// them.

#include "formats/compiled/compiled.hpp"

#include <algorithm>

#include "formats/compiled/file.hpp"
#include "fuzz/load_and_run.hpp"

namespace {

/// A key is "RELEASE (FINGERPRINT) with ...", and each change to the engine changes that.
void repair_key(std::span<std::byte> file) {
  const std::string_view fingerprint = dunnock::compiled::fingerprint();
  const size_t end =
      std::string_view(reinterpret_cast<char*>(file.data()), file.size()).find(") with ");
  if (end == std::string_view::npos || end < fingerprint.size()) return;
  std::ranges::copy(std::as_bytes(std::span(fingerprint)), &file[end - fingerprint.size()]);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto given = std::as_bytes(std::span(data, size));
  std::vector<std::byte> file(given.begin(), given.end());
  repair_key(file);
  dunnock::compiled::repair_checksums(file);
  try {
    dunnock::testing::load_and_run(file);
  } catch (const dunnock::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
