#include "runtime/models.hpp"
#include "support/tensors.hpp"

namespace dunnock::testing {
namespace {

/// The middle two operators have no kernels on `cpu`.
Network mixed() {
  Builder builder;
  Value x = builder.input("x", {DataType::Float32, {3, 2, 2}});
  x = builder.add(op::Unary{op::UnaryKind::Abs}, {x}, {"first"});
  x = builder.add(op::Determinant{}, {x}, {"second"});
  x = builder.add(op::CumulativeSum{}, {x, builder.integers({0})}, {"third"});
  builder.output("y", builder.add(op::Unary{op::UnaryKind::Negate}, {x}, {"fourth"}));
  return builder.build();
}

TEST(Placement, EachNodeGoesToTheFirstBackEndThatTakesIt) {
  const Model model(mixed(), {.backends = {"CpuAcc", "CpuRef"}});
  std::vector<std::string> backends;
  for (const NodeInfo& node : model.nodes()) {
    backends.push_back(node.backend);
    EXPECT_EQ(node.reason.starts_with("cpu: "), node.backend == "ref") << node.reason;
  }
  EXPECT_EQ(backends, (std::vector<std::string>{"cpu", "ref", "ref", "cpu"}));
  const Tensor x = Tensor::of<float>({3, 2, 2}, {-1, 0, 0, 2, 3, 1, 1, -1, 0, 1, 1, 0});
  EXPECT_EQ(floats(model.session().run({x})[0]), (std::vector<float>{-2, -4, -3}));
}

TEST(Placement, OneErrorListsEveryOperatorThatNothingTakes) {
  const std::string message = error_of([] { Model(mixed(), {.backends = {"cpu"}}); });
  EXPECT_NE(message.find("Determinant \"second\": cpu: "), std::string::npos) << message;
  EXPECT_NE(message.find("CumulativeSum \"third\": cpu: "), std::string::npos) << message;
  EXPECT_EQ(mixed().place({.backends = {"cpu"}})[1].backend, "");
}

TEST(Placement, AnUnknownBackEndIsAnError) {
  EXPECT_EQ(error_of([] { Model(mixed(), {.backends = {"npu"}}); }),
            "there is no back end \"npu\"; there are opencl, cpu and ref");
}

}  // namespace
}  // namespace dunnock::testing
