// In place of libFuzzer, gives a fuzzer each of the files that are named.

#include <cstdint>
#include <span>

#include "core/file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int count, char** paths) {
  for (const char* path : std::span(paths + 1, paths + count)) {
    const dunnock::FileBytes file(path);
    LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(file.bytes().data()),
                           file.bytes().size());
  }
}
