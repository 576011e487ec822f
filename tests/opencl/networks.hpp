#pragma once

#include "support/sample.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {

inline Options alone() { return {.backends = {"opencl"}, .threads = 1, .cache_folder = ""}; }
inline Options mixed() {
  return {.backends = {"opencl", "cpu", "ref"}, .threads = 1, .cache_folder = ""};
}

inline Value convolve(Sample& sample, Value x, int64_t outputs) {
  const Value sum = sample.product(op::Convolution{{.padding = op::Padding::Same}}, x,
                                   {outputs, 3, 3, sample.shape_of(x)[-1]});
  return sample.unary(op::UnaryKind::Clamp, sum, 0, 6);
}

inline Tensor expected_of(Sample& sample, const Network& network, size_t index = 0) {
  return run(network, sample.runs()[index], {.backends = {"ref"}, .threads = 1})[0];
}

/// Runs each of the sample's inputs in one session, on the device alone.
inline void expect_like_ref(Sample& sample, const Network& network,
                            const Options& options = alone()) {
  Session session = Model(network, options).session();
  for (size_t index = 0; index < sample.runs().size(); ++index) {
    EXPECT_TRUE(close(run(session, sample.runs()[index])[0], expected_of(sample, network, index)));
  }
}

}  // namespace dunnock::testing
