// Builds a two-layer network for exclusive or, and runs it. Given a path, it saves a .dnk file too.

#include <cstdio>
#include <dunnock/builder.hpp>
#include <dunnock/dunnock.hpp>

using namespace dunnock;

/// relu(a + b) - 2 relu(a + b - 1), for any number of pairs.
static Network exclusive_or() {
  Builder builder;
  const Value pairs = builder.input("pairs", {DataType::Float32, {kDynamic, 2}});

  const Value weights = builder.constant(Tensor::of<float>({2, 2}, {1, 1, 1, 1}));
  const Value bias = builder.constant(Tensor::of<float>({2}, {0, -1}));
  const Value sums = builder.add(op::FullyConnected{}, {pairs, weights, bias}, {.name = "hidden"});
  const Value active = builder.add(op::Unary{op::UnaryKind::Clamp, 0, 6}, {sums});

  const Value mix = builder.constant(Tensor::of<float>({1, 2}, {1, -2}));
  builder.output("xor", builder.add(op::FullyConnected{}, {active, mix}, {.name = "mix"}));
  return builder.build();
}

int main(int count, char** words) try {
  const Network network = exclusive_or();

  const std::vector<float> pairs{0, 0, 0, 1, 1, 0, 1, 1};
  const Tensors outputs = Model(network).session().run({{"pairs", {{4, 2}, pairs}}});
  const std::span<const float> results = outputs["xor"].values<float>();
  for (std::size_t row = 0; row < results.size(); ++row) {
    std::printf("%g xor %g = %g\n", pairs[2 * row], pairs[2 * row + 1], results[row]);
  }

  if (count > 1) network.save(words[1]);
} catch (const Error& error) {
  std::fprintf(stderr, "build_graph: %s\n", error.what());
  return 1;
}
