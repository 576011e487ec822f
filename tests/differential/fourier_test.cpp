#include <cmath>

#include "differential/choices.hpp"

namespace dunnock::testing {
namespace {

/// With each kind of factor: small ones, primes that a pass takes, and primes that none does.
int64_t any_length(Sample& sample) {
  return sample.chance(0.6) ? sample.integer(1, 70)
                            : sample.pick({20, 122, 127, 134, 151, 167, 256, 400, 441, 512, 1200});
}

TEST(Fourier, AnyLengthAndAxis) {
  compare_backends(200, [](Sample& sample) {
    sample.tolerance = 3e-7;
    const int64_t length = any_length(sample);
    const bool resized = sample.chance(0.3);
    Shape shape{sample.integer(1, length > 70 ? 9 : 70),
                resized ? sample.integer(0, 2 * length) : length};
    if (sample.chance(0.3)) shape.push_back(sample.integer(1, 3));
    shape.push_back(sample.integer(1, 2));
    sample.output(
        sample.add(op::Fourier{1, sample.chance(0.4), sample.chance(0.5)},
                   {sample.floats(shape), resized ? sample.integers({length}) : Value::None}));
  });
}

TEST(Fourier, LongLines) {
  compare_backends(3, [](Sample& sample) {
    sample.tolerance = 3e-7;
    const Shape shape{2, sample.pick({20480, 67 * 256}), sample.integer(1, 2)};
    sample.output(sample.add(op::Fourier{}, {sample.floats(shape)}));
  });
}

/// A phase of pi or -pi hangs on such a zero.
TEST(Fourier, TheImaginaryPartsOfAnEvenSignalArePositiveZeros) {
  Random random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const int64_t length = trial < 34 ? 1 + 4 * trial - trial % 4 : random.pick({20, 400, 514});
    const Tensor signal = random.tensor(DataType::Float32, {length, 1});
    const std::span<float> samples = signal.mutable_values<float>();
    for (int64_t n = 1; n < length; ++n) samples[n] = samples[length - n];
    Builder builder;
    builder.output("y", builder.add(op::Fourier{.inverse = random.chance(0.5)},
                                    {builder.input("x", {DataType::Float32, signal.shape()})}));
    const Network network = builder.build();
    for (const char* backend : {"cpu", "ref"}) {
      const Tensor spectrum = run(network, {signal}, {.backends = {backend}})[0];
      for (int64_t k = 0; k < length; ++k) {
        const float part = spectrum.values<float>()[2 * k + 1];
        ASSERT_TRUE(part == 0 && !std::signbit(part)) << backend << " " << length << " " << part;
      }
    }
  }
}

}  // namespace
}  // namespace dunnock::testing
