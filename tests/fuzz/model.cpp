// Loads any bytes as a model, and gives it a short run.

#include "dunnock/dunnock.hpp"
#include "support/made_up.hpp"

namespace dunnock {
namespace {

// Small enough that an instrumented run within them is quick.
constexpr Limits kLimits{.tensor_bytes = 1 << 18,
                         .total_bytes = 1 << 23,
                         .nodes = 2000,
                         .loop_trips = 50,
                         .operations = 1 << 21};

void load_and_run(std::span<const std::byte> bytes) {
  static const Context context({.threads = 1, .log = [](LogLevel, std::string_view) {}});
  // The length picks the settings, so that they are the same when an input is run again.
  Options options{.context = context, .optimize = bytes.size() % 5 != 0, .limits = kLimits};
  if (bytes.size() % 3 == 0) options.backends = {"ref"};
  const Model model = Model::load(bytes, options);
  Session session = model.session();
  for (const std::int64_t size : {2, 1}) {
    const std::vector<Tensor> tensors =
        testing::made_up_inputs(model.inputs(), size, kLimits.tensor_bytes);
    session.run(std::vector<Input>(tensors.begin(), tensors.end()));
  }
}

}  // namespace
}  // namespace dunnock

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    dunnock::load_and_run(std::as_bytes(std::span(data, size)));
  } catch (const dunnock::Error&) {
    // A refusal is a right answer.
  }
  return 0;
}
