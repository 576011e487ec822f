// Gives any bytes to each of the command's own readers of input files.

#include "arrays/numbers.hpp"
#include "arrays/numpy.hpp"
#include "arrays/onnx_tensor.hpp"
#include "dunnock/decode.hpp"
#include "dunnock/error.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dunnock;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const auto type = static_cast<DataType>(size % (static_cast<int>(DataType::Bool) + 1));
  const std::function<void()> readers[] = {
      [&] { cli::encode_npy(cli::decode_npy(bytes)); },
      [&] { cli::encode_npz(cli::decode_npz(bytes)); },
      [&] { cli::decode_onnx_tensor(bytes); },
      [&] { cli::decode_numbers(bytes, type); },
      [&] {
        cli::decode_numbers(bytes, type, {kDynamic, 2, kDynamic});
      },
      [&] { parse_labels(bytes); },
  };
  for (const std::function<void()>& read : readers) {
    try {
      read();
    } catch (const Error&) {
      // A refusal is a right answer.
    }
  }
  return 0;
}
