#pragma once

#include "dunnock/dunnock.hpp"
#include "support/made_up.hpp"

namespace dunnock::testing {

// Small enough that an instrumented run within them is quick.
inline constexpr Limits kLimits{.tensor_bytes = 1 << 18,
                                .total_bytes = 1 << 23,
                                .nodes = 2000,
                                .loop_trips = 50,
                                .operations = 1 << 21};

/// Loads any bytes as a model, and gives it a short run. It may throw an Error, and nothing else.
inline void load_and_run(std::span<const std::byte> bytes) {
  static const Context context({.threads = 1, .log = [](LogLevel, std::string_view) {}});
  // The length picks the settings, so that they are the same when an input is run again.
  Options options{.context = context, .optimize = bytes.size() % 5 != 0, .limits = kLimits};
  if (bytes.size() % 3 == 0) options.backends = {"ref"};
  const Model model = Model::load(bytes, options);
  Session session = model.session();
  for (const std::int64_t size : {2, 1}) {
    const std::vector<Tensor> tensors = made_up_inputs(model.inputs(), size, kLimits.tensor_bytes);
    session.run(std::vector<Input>(tensors.begin(), tensors.end()));
  }
}

}  // namespace dunnock::testing
